import { closeSync, openSync, readdirSync, readSync, type Stats, statSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { Failure, messageOf } from "../../../cluster/failure";

export interface TextFile {
  /** The path, or `stdin`. */
  readonly name: string;
  /** Every line ends in a plain line feed. */
  readonly text: string;
}

export const megabyte = 2 ** 20;

/** `ansible-inventory --list` repeats every variable for every host. */
const maxBytes = 32 * megabyte;

function orRefuse<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const reason = messageOf(error).replace(/^[A-Z]+: ([^,]+),.*/s, "$1");
    throw new Failure(`${name} cannot be read: ${reason}.`);
  }
}

/** Reads in chunks, because a pipe or a device has no size to ask for. */
function readBounded(path: string): Buffer {
  const descriptor = openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    for (let total = 0, size = 1; size > 0 && total <= maxBytes; total += size) {
      const chunk = Buffer.allocUnsafe(64 * 1024);
      size = readSync(descriptor, chunk);
      chunks.push(chunk.subarray(0, size));
    }
    return Buffer.concat(chunks);
  } finally {
    closeSync(descriptor);
  }
}

export function tooLarge(name: string, bytes: number): Failure {
  return new Failure(`${name} is over ${bytes / megabyte} MB, too large for an inventory. Check that it is one.`);
}

export const notUtf8 = "has bytes that are not UTF-8";

/** Decoding turns invalid bytes into U+FFFD, which matters only in a value that is used. */
export function isDamaged(value: unknown): boolean {
  return JSON.stringify([value]).includes("\ufffd");
}

function decode(name: string, bytes: Buffer): TextFile {
  if (bytes.length > maxBytes) throw tooLarge(name, maxBytes);
  const text = legacyHookDecode(bytes);
  if (text.includes("\0")) throw new Failure(`${name} is not text. If it is an inventory, save it as UTF-8.`);
  if (text.startsWith("```")) throw new Failure(`${name}:1: This is Markdown. Delete the lines with backticks.`);
  return { name, text: text.replace(/\r{1,2}\n|\r/g, "\n") };
}

export function readText(path: string): TextFile {
  const bytes = orRefuse(path, () => readBounded(path));
  return decode(path, bytes);
}

/** Reads a stream, because a synchronous read fails on a pipe that is still empty. */
export async function readStandardInput(): Promise<TextFile> {
  const chunks: Buffer[] = [];
  let total = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    total += chunk.length;
    if (total > maxBytes) break;
  }
  return decode("stdin", Buffer.concat(chunks));
}

/** Follows links. */
export function statusOf(path: string): Stats | undefined {
  return orRefuse(path, () => statSync(path, { throwIfNoEntry: false }));
}

/** In Ansible's order, without hidden files and editors' backups. */
export function namesIn(folder: string): string[] {
  return orRefuse(folder, () => readdirSync(folder))
    .filter((name) => !/^\.|~$/.test(name))
    .sort();
}

export function isVault({ text }: TextFile): boolean {
  return text.startsWith("$ANSIBLE_VAULT");
}
