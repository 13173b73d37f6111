import { canonicalCidr, contains, type Family, familyOf, isCidr, overlaps, prefixOf } from "../../cluster/cidr";
import { type Json, valueAt } from "../../cluster/json";
import type { DesiredObject } from "../../cluster/state/global-objects";
import { settingPath } from "../core/config/diagnostics";
import type { PodRange } from "../core/plan/ranges";
import type { Core } from "./core";
import type { CalicoContext, CalicoFacts } from "./inspect";
import { record, selectorFor, stored } from "./resources";
import type { CalicoSettings, Encapsulation, PoolSettings } from "./settings";

/** A pool with only the settings that the stack gives it, itself or through the defaults for all. */
export interface Pool extends PoolSettings {
  /** The pool stands for a pod range of the cluster, and the stack does not list it. */
  readonly implied: boolean;
}

const blockSizes = { 4: { usual: 26, least: 20, most: 32 }, 6: { usual: 122, least: 116, most: 128 } } as const;

const modes = {
  vxlan: { vxlanMode: "Always", ipipMode: "Never" },
  "vxlan-cross-subnet": { vxlanMode: "CrossSubnet", ipipMode: "Never" },
  ipip: { vxlanMode: "Never", ipipMode: "Always" },
  "ipip-cross-subnet": { vxlanMode: "Never", ipipMode: "CrossSubnet" },
  none: { vxlanMode: "Never", ipipMode: "Never" },
} as const;

export function needsBgp(encapsulation: Encapsulation): boolean {
  return modes[encapsulation].vxlanMode === "Never";
}

export function isEncapsulation(word: string | undefined): word is Encapsulation {
  return word !== undefined && Object.hasOwn(modes, word);
}

/** IP-in-IP carries only IPv4, so beside it IPv6 is routed as it is. */
function forRange(encapsulation: Encapsulation, cidr: string): Encapsulation {
  return familyOf(cidr) === 6 && encapsulation.startsWith("ipip") ? "none" : encapsulation;
}

function poolsForRanges({ ranges }: CalicoContext): PoolSettings[] {
  return ranges.pods.map(({ cidr }) => ({ name: `default-ipv${familyOf(cidr)}-ippool`, cidr }));
}

/** @param implied The pools of a stack that lists none. */
export function poolsOf(
  { pools, encapsulation, natOutgoing, blockSize }: CalicoSettings,
  context: CalicoContext,
  implied = poolsForRanges(context),
): Pool[] {
  return (pools ?? implied).map((pool) => ({
    implied: !pools,
    encapsulation: encapsulation && forRange(encapsulation, pool.cidr),
    natOutgoing,
    blockSize: familyOf(pool.cidr) === 4 ? blockSize : undefined,
    ...pool,
  }));
}

/** The pools that the cluster has, unless they are in etcd. */
export function livePools(inspected: CalicoFacts): (PoolSettings & { encapsulation: Encapsulation })[] {
  return stored("IPPool", inspected).flatMap(({ name, object }) => {
    const spec = (key: string): unknown => valueAt(object, ["spec", key]);
    const hasMode = (mode: Json): boolean =>
      Object.entries(mode).every(([key, value]) => (spec(key) ?? "Never") === value);
    const encapsulation =
      Object.keys(modes)
        .filter(isEncapsulation)
        .find((name) => hasMode(modes[name])) ?? "none";
    const [cidr, blockSize, uses] = [spec("cidr"), spec("blockSize"), spec("allowedUses")];
    const isForPods = !Array.isArray(uses) || uses.includes("Workload");
    if (typeof cidr !== "string" || !isCidr(cidr) || !isForPods) return [];
    return {
      name,
      cidr: canonicalCidr(cidr),
      encapsulation,
      natOutgoing: spec("natOutgoing") === true,
      ...(typeof blockSize === "number" && { blockSize }),
      ...(spec("disabled") === true && { disabled: true }),
    };
  });
}

export function familiesOf(pools: readonly Pick<Pool, "cidr">[]): Family[] {
  return ([4, 6] as const).filter((family) => pools.some(({ cidr }) => familyOf(cidr) === family));
}

export function blocksOf(pools: readonly Pool[], { inspected }: CalicoContext): PodRange[] {
  return pools.map(({ cidr, blockSize }) => ({
    cidr,
    nodePrefix: blockSize ?? livePools(inspected).find((live) => live.cidr === cidr)?.blockSize ?? usualBlockSize(cidr),
  }));
}

function usualBlockSize(cidr: string): number {
  return Math.max(blockSizes[familyOf(cidr)].usual, prefixOf(cidr));
}

function pathOf({ implied, name }: Pool, key: string): string {
  return implied ? settingPath("network", key) : settingPath("network", "pools", name, key);
}

function checkPool(pool: Pool, earlier: readonly Pool[], context: CalicoContext): void {
  const { ranges, facts, inspected, diagnostics } = context;
  const { cidr, blockSize, encapsulation } = pool;
  const refuse = (key: keyof Pool, reason: string, remedy: string): void =>
    diagnostics.refuse({ path: pathOf(pool, key), value: pool[key], reason, remedy });
  const { least, most } = blockSizes[familyOf(cidr)];
  if (blockSize !== undefined && (blockSize < Math.max(least, prefixOf(cidr)) || blockSize > most)) {
    refuse("blockSize", `${cidr} has no such blocks.`, `Give from ${Math.max(least, prefixOf(cidr))} to ${most}.`);
  }
  if (encapsulation && forRange(encapsulation, cidr) !== encapsulation) {
    refuse("encapsulation", "IP-in-IP carries only IPv4.", "Use vxlan or none.");
  }
  // A disabled pool is how Calico is told not to hide pods' addresses from a range, which may be the nodes' own.
  if (pool.implied || (pool.disabled && livePools(inspected).some((live) => live.cidr === cidr))) return;
  const taken = [
    ...earlier.map((other) => [other.cidr, `pool ${other.name}`] as const),
    ...ranges.services.map((range) => [range, "the Service range"] as const),
    ...facts.nodes.flatMap(({ name, addresses }) => addresses.map((each) => [each, `the address of ${name}`] as const)),
  ].find(([range]) => overlaps(range, cidr));
  if (taken) refuse("cidr", `It overlaps ${taken[1]}, ${taken[0]}.`, "Give it a range that nothing else uses.");
  if (ranges.pods.length > 0 && !ranges.pods.some((range) => contains(range.cidr, cidr))) {
    diagnostics.warn(
      `Pool ${pool.name} is outside the cluster's pod range, so kube-proxy hides its pods' addresses from Services.`,
    );
  }
}

export function checkPools(pools: readonly Pool[], context: CalicoContext): void {
  pools.forEach((pool, index) => checkPool(pool, pools.slice(0, index), context));
  if (pools.some(({ disabled }) => !disabled)) return;
  context.diagnostics.refuse({
    path: settingPath("network", "pools"),
    reason: "No pool would give pods their addresses.",
    remedy:
      "List one that is not disabled. Or leave the setting out, and if the cluster does not show its pod range, set weft:cluster.podCidr.",
  });
}

const blockSizeRemedy =
  "A pool's blocks cannot change. Set it back; or add a pool with the new size, and disable this one.";
const cutoverRemedy = "Give the stack the settings of the Calico that runs, and change them after the cutover.";
const missingPoolRemedy =
  "The Calico that runs must have it. Check weft:network.datastore and its pools. If that is a Calico 2.x, its data needs a migration with calico-upgrade first.";

/** @param inCutover The pools are those of a Calico that still runs, and must be left as they are. */
export function poolObject(
  pool: Pool,
  core: Core,
  { usual, inCutover }: { usual: Encapsulation; inCutover: boolean },
  context: CalicoContext,
): DesiredObject {
  const { name, cidr, blockSize, encapsulation, natOutgoing, disabled } = pool;
  const nodeSelector = selectorFor(pool.nodes, pathOf(pool, "nodes"), context);
  const set = { ...(encapsulation && modes[encapsulation]), natOutgoing, disabled, nodeSelector };
  const isPrivate = familyOf(cidr) === 4 || contains("fc00::/7", cidr);
  const changeable = { ...modes[forRange(usual, cidr)], natOutgoing: isPrivate, nodeSelector: "all()" };
  const initial = { cidr, blockSize: blockSize ?? usualBlockSize(cidr), ...changeable };
  const assumed = { ...modes.none, natOutgoing: false, disabled: false, nodeSelector: "all()" };
  return {
    ...record(core, "IPPool", name, { set, initial }),
    range: cidr,
    yields: pool.implied && [blockSize, ...Object.values(set)].every((value) => value === undefined),
    assumed: { spec: { ...assumed, blockSize: blockSizes[familyOf(cidr)].usual } },
    fixed: [
      { fields: { spec: { blockSize } }, remedy: blockSizeRemedy },
      ...(inCutover ? [{ fields: { spec: set }, remedy: cutoverRemedy }] : []),
    ],
    required: inCutover ? missingPoolRemedy : undefined,
    onDrop: "stay",
    parking: { off: { spec: { disabled: true } }, on: { spec: { ...changeable, disabled: false } } },
  };
}
