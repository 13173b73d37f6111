// With `$WEFT_E2E=core` the commit picks among scenarios, so that CI covers them all over time and a second run of a
// commit repeats the first.
import { execFileSync } from "node:child_process";
import { checkout } from "../lab/paths";
import { coreOnly } from "./harness";

const hash = execFileSync("git", ["rev-parse", "HEAD"], { cwd: checkout, encoding: "utf8" });

/** Each of up to ten turns draws from its own digits of the hash. */
export const draw = (turn: number, among: number) => parseInt(hash.slice(turn * 4, turn * 4 + 4), 16) % among;

/** The groups that take turns in CI, which runs one of each list. */
const rotations = [
  ["drift and flags", "removals", "workers"],
  ["Contiv", "Canal", "the package", "control planes", "faults", "the guides"],
  ["a policy for every pod", "no policy for any pod", "no masquerading"],
  ["Cilium", "a migration"],
  ["ipvs", "a mirror"],
] as const;

export type Rotated = (typeof rotations)[number][number];

const picked: Rotated[] = rotations.map((groups, index) => groups[draw(9 - index, groups.length)]!);

export const inTurn = (group: Rotated) => ({ skip: coreOnly && !picked.includes(group) });
