import { BlockList } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  blockCount,
  canonicalCidr,
  contains,
  hasHostBits,
  ipv4Pattern,
  isCidr,
  overlaps,
  podAddressesPerBlock,
} from "../../../cluster/cidr";

// Few distinct parts, so that ranges often meet.
const octet = fc.constantFrom(0, 1, 10, 100, 127, 128, 255);
const group = fc.constantFrom("0", "1", "8000", "fd00", "FFFF");
const v4 = fc.array(octet, { minLength: 4, maxLength: 4 }).map((parts) => parts.join("."));
const v6 = fc.array(group, { minLength: 7, maxLength: 7 }).map((parts) => `fd00:${parts.join(":")}`);
const range = (address: fc.Arbitrary<string>, bits: number) =>
  fc.tuple(address, fc.nat(bits)).map((parts) => parts.join("/"));

const families = [
  { name: "ipv4", address: v4, cidr: range(v4, 32), bits: 32 },
  { name: "ipv6", address: v6, cidr: range(v6, 128), bits: 128 },
] as const;

test.each(families)("$name: containment agrees with Node's own", ({ name, address, cidr }) => {
  fc.assert(
    fc.property(cidr, address, (text, candidate) => {
      const [start, prefix] = text.split("/");
      const list = new BlockList();
      list.addSubnet(start!, Number(prefix), name);
      expect(contains(text, candidate)).toBe(list.check(candidate, name));
    }),
  );
});

test.each(families)("$name: two ranges overlap exactly when one holds the other", ({ cidr }) => {
  fc.assert(fc.property(cidr, cidr, (a, b) => overlaps(a, b) === (contains(a, b) || contains(b, a))));
});

test.each(families)("$name: the canonical form is the same range, and is final", ({ cidr }) => {
  fc.assert(
    fc.property(cidr, (text) => {
      const canonical = canonicalCidr(text);
      expect([isCidr(canonical), hasHostBits(canonical), contains(text, canonical), contains(canonical, text)]).toEqual(
        [true, false, true, true],
      );
      expect(canonicalCidr(canonical)).toBe(canonical);
    }),
  );
});

test("ranges of different IP versions never meet", () => {
  fc.assert(
    fc.property(families[0].cidr, families[1].cidr, (a, b) => !overlaps(a, b) && !contains(a, b) && !contains(b, a)),
  );
  expect(contains("::/0", "0.0.0.1")).toBe(false);
});

test("a range's pattern matches its addresses and no others", () => {
  fc.assert(
    fc.property(
      families[0].cidr,
      v4,
      (cidr, address) => new RegExp(ipv4Pattern(cidr)).test(address) === contains(cidr, address),
    ),
  );
  expect(ipv4Pattern("10.0.2.0/23")).toBe("^(10)\\.(0)\\.(2|3)\\.[0-9]+$");
});

test("blocks and their addresses are counted", () => {
  expect([blockCount("10.244.0.0/16", 24), blockCount("10.244.0.0/24", 24), blockCount("10.244.0.0/25", 24)]).toEqual([
    256, 1, 0,
  ]);
  expect(blockCount("fd00::/48", 64)).toBe(65536);
  expect([podAddressesPerBlock(4, 24), podAddressesPerBlock(4, 31), podAddressesPerBlock(6, 120)]).toEqual([
    253, 0, 254,
  ]);
});
