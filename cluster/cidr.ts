// The only file that knows the IP library.
import { isIP } from "node:net";
import { Address4, Address6 } from "ip-address";

export type Family = 4 | 6;

export const addressBits = { 4: 32, 6: 128 } as const;

/** A range of addresses. A single address is a range of one. */
interface Span {
  readonly family: Family;
  readonly prefix: number;
  readonly first: bigint;
  readonly last: bigint;
}

export function isAddress(text: string): boolean {
  return isIP(text) !== 0 && !text.includes("%");
}

export function isCidr(text: string): boolean {
  const [, address = "", prefix] = /^(.+)\/(0|[1-9]\d*)$/.exec(text) ?? [];
  return isAddress(address) && Number(prefix) <= addressBits[familyOf(address)];
}

export function familyOf(addressOrCidr: string): Family {
  return addressOrCidr.includes(":") ? 6 : 4;
}

function parse(text: string): Address4 | Address6 {
  return familyOf(text) === 4 ? new Address4(text) : new Address6(text);
}

function spanOf(text: string): Span {
  const parsed = parse(text);
  return {
    family: familyOf(text),
    prefix: parsed.subnetMask,
    first: parsed.startAddress().bigInt(),
    last: parsed.endAddress().bigInt(),
  };
}

export function prefixOf(cidr: string): number {
  return parse(cidr).subnetMask;
}

export function canonicalAddress(address: string): string {
  return parse(address).correctForm();
}

/** Clears the host bits, and writes IPv6 compressed and in lower case. */
export function canonicalCidr(cidr: string): string {
  return `${parse(cidr).startAddress().correctForm()}/${prefixOf(cidr)}`;
}

export function hasHostBits(cidr: string): boolean {
  return parse(cidr).bigInt() !== spanOf(cidr).first;
}

export function overlaps(one: string, other: string): boolean {
  const [a, b] = [spanOf(one), spanOf(other)];
  return a.family === b.family && a.first <= b.last && b.first <= a.last;
}

export function contains(cidr: string, addressOrCidr: string): boolean {
  const [outer, inner] = [spanOf(cidr), spanOf(addressOrCidr)];
  return outer.family === inner.family && outer.first <= inner.first && inner.last <= outer.last;
}

/** Whether the address lies strictly between the network address and the broadcast address. */
export function isHostOf(cidr: string, address: string): boolean {
  const [range, { family, first }] = [spanOf(cidr), spanOf(address)];
  return range.family === family && range.first < first && first < range.last;
}

/** The network's address plus one. */
export function firstHostOf(cidr: string): string {
  return parse(cidr).startAddressExclusive().correctForm();
}

/** How many blocks with this prefix the range holds. */
export function blockCount(cidr: string, blockPrefix: number): number {
  return blockPrefix < prefixOf(cidr) ? 0 : 2 ** (blockPrefix - prefixOf(cidr));
}

/** The addresses of a block that pods can have: not the network's, the gateway's or, in IPv4, the broadcast address. */
export function podAddressesPerBlock(family: Family, blockPrefix: number): number {
  return Math.max(0, 2 ** (addressBits[family] - blockPrefix) - (family === 4 ? 3 : 2));
}

/** A regular expression that matches exactly the addresses of an IPv4 range. */
export function ipv4Pattern(cidr: string): string {
  const { first, last } = spanOf(cidr);
  const octets = [24n, 16n, 8n, 0n].map((shift) => {
    const [low, high] = [Number((first >> shift) & 255n), Number((last >> shift) & 255n)];
    if (high - low === 255) return "[0-9]+";
    return `(${Array.from({ length: high - low + 1 }, (_, offset) => low + offset).join("|")})`;
  });
  return `^${octets.join("\\.")}$`;
}
