import { randomInt } from "node:crypto";

const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789";

/** The public half of Weft's tokens starts with this, so a leftover is recognised without reading any Secret. */
const idPrefix = "weft";

function randomText(length: number): string {
  return Array.from({ length }, () => alphabet.charAt(randomInt(alphabet.length))).join("");
}

/** A bootstrap token whose id is none of `takenIds`. */
export function newToken(takenIds: readonly string[]): string {
  const id = idPrefix + randomText(6 - idPrefix.length);
  return takenIds.includes(id) ? newToken(takenIds) : `${id}.${randomText(16)}`;
}

export function isWeftTokenId(id: string): boolean {
  return id.startsWith(idPrefix);
}
