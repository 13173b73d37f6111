import type { Facts } from "../../../cluster/state/facts";
import { migrationRecord, recordedRanges } from "../../../cluster/state/migration";
import { listOf } from "../../../cluster/wording";
import { canonicalCidr, contains, familyOf, isAddress, isCidr, overlaps } from "../../../cluster/cidr";
import type { ClusterSettings } from "../config/cluster";
import { type Diagnostics, settingPath } from "../config/diagnostics";

export interface PodRange {
  readonly cidr: string;
  readonly nodePrefix: number;
}

/** The ranges of the run: the cluster's where it tells them, and otherwise the stack's. A list is empty if neither does. */
export interface Ranges {
  readonly pods: readonly PodRange[];
  readonly services: readonly string[];
  /** A migration has put these pod ranges in place of the control plane's. */
  readonly isMigrated?: boolean;
}

interface Machine {
  readonly name: string;
  readonly addresses: readonly string[];
}

const podPath = settingPath("cluster", "podCidr");
const servicePath = settingPath("cluster", "serviceCidr");
const prefixPath = settingPath("cluster", "nodePrefix");
const defaultPrefixes = { 4: 24, 6: 64 } as const;

function agreedRanges(
  path: string,
  given: readonly string[] | undefined,
  live: readonly string[] | undefined,
  diagnostics: Diagnostics,
): readonly string[] {
  // A flag may hold a variable instead of a range.
  const inUse = live?.every(isCidr) ? live.map(canonicalCidr) : undefined;
  if (given && inUse && given.toSorted().join() !== inUse.toSorted().join()) {
    diagnostics.refuse({
      path,
      value: given.join(", "),
      reason: `The cluster uses ${inUse.join(" and ")}, and Weft cannot change that.`,
      remedy:
        "Leave the setting out or make it agree. If it is right, check that the kubeconfig leads to the right cluster.",
    });
  }
  if (given && !inUse) {
    diagnostics.skip(`${path} against the control plane's own setting`, "the cluster does not show that setting");
  }
  return inUse ?? given ?? [];
}

function withPrefixes(
  cidrs: readonly string[],
  settings: ClusterSettings,
  facts: Facts,
  diagnostics: Diagnostics,
): PodRange[] {
  const { nodePrefix: given = [], podCidr: order = cidrs } = settings;
  const value = given.join(", ");
  if (cidrs.length > 0 && given.length > cidrs.length) {
    diagnostics.refuse({
      path: prefixPath,
      value,
      reason: "There are more lengths than pod ranges.",
      remedy: "Give one for each.",
    });
  }
  return cidrs.map((cidr) => {
    const family = familyOf(cidr);
    const wanted = given[order.findIndex((range) => familyOf(range) === family)];
    const block = facts.nodes.flatMap(({ podCidrs }) => podCidrs).find((range) => familyOf(range) === family);
    const inUse =
      facts.ranges.nodePrefixes?.[family] ?? (block === undefined ? undefined : Number(block.split("/")[1]));
    if (wanted !== undefined && inUse !== undefined && wanted !== inUse) {
      diagnostics.refuse({
        path: prefixPath,
        value,
        reason: `kube-controller-manager gives each node a /${inUse} of ${cidr}, and Weft cannot change that.`,
        remedy: "Leave the setting out or make it agree.",
      });
    }
    return { cidr, nodePrefix: inUse ?? wanted ?? defaultPrefixes[family] };
  });
}

/** Refuses ranges that would capture traffic meant for the machines themselves. */
export function checkClearOf(machines: readonly Machine[], { pods, services }: Ranges, diagnostics: Diagnostics): void {
  const ranges = [
    ...pods.map(({ cidr }) => [podPath, cidr] as const),
    ...services.map((cidr) => [servicePath, cidr] as const),
  ];
  for (const [path, cidr] of ranges) {
    const inside = machines.flatMap(({ name, addresses }) =>
      [...new Set(addresses)]
        .filter((address) => isAddress(address) && contains(cidr, address))
        .map((address) => `${name} (${address})`),
    );
    if (inside.length === 0) continue;
    diagnostics.refuse({
      path,
      value: cidr,
      reason: `It holds the address of ${listOf(inside)}.`,
      remedy:
        "The range must be one that no machine uses. Correct the address, or set up the cluster with another range.",
    });
  }
}

function checkConsistent({ pods, services, isMigrated }: Ranges, facts: Facts, diagnostics: Diagnostics): void {
  for (const { cidr } of pods) {
    const clash = services.find((range) => overlaps(range, cidr));
    if (clash) {
      diagnostics.refuse({
        path: podPath,
        value: cidr,
        reason: `It overlaps the Service range, ${clash}.`,
        remedy: "Give pods and Services separate ranges.",
      });
    }
  }
  const outside = facts.nodes.flatMap(({ name, podCidrs }) =>
    podCidrs.filter((block) => !pods.some(({ cidr }) => contains(cidr, block))).map((block) => `${name} (${block})`),
  );
  if (pods.length > 0 && !isMigrated && outside.length > 0) {
    diagnostics.refuse({
      path: podPath,
      value: pods.map(({ cidr }) => cidr).join(", "),
      reason: `These nodes have a block outside it: ${listOf(outside)}.`,
      remedy: "Name the range that those blocks came from. A node keeps its block until its Node is deleted.",
    });
  }
  const { apiServiceIp } = facts;
  if (services.length > 0 && apiServiceIp && !services.some((cidr) => contains(cidr, apiServiceIp))) {
    diagnostics.refuse({
      path: servicePath,
      value: services.join(", "),
      reason: `The API's own Service, at ${apiServiceIp}, is outside it.`,
      remedy: "Give kube-apiserver's --service-cluster-ip-range.",
    });
  }
}

/** Whether the Nodes' blocks come from these ranges. */
export function isControlPlanesRange(cidrs: readonly string[], { ranges: { pods }, nodes }: Facts): boolean {
  if (pods?.every(isCidr)) return pods.map(canonicalCidr).sort().join() === cidrs.toSorted().join();
  return nodes.every(
    ({ podCidrs }) => podCidrs.length > 0 && podCidrs.every((block) => cidrs.some((cidr) => contains(cidr, block))),
  );
}

/** The ranges with a migration's pod ranges. A node's block keeps its size. */
export function migratedTo(cidrs: readonly string[], { ranges, facts }: { ranges: Ranges; facts: Facts }): Ranges {
  const pods = cidrs.map((cidr) => {
    const earlier = ranges.pods.find((range) => familyOf(range.cidr) === familyOf(cidr));
    return { cidr, nodePrefix: earlier?.nodePrefix ?? defaultPrefixes[familyOf(cidr)] };
  });
  return { pods, services: ranges.services, isMigrated: !isControlPlanesRange(cidrs, facts) };
}

/** The run that finishes a migration names the new range before anything records it. */
function migratedRanges({ podCidr }: ClusterSettings, { configMaps }: Facts): readonly string[] | undefined {
  const coming = migrationRecord.findIn(configMaps)?.to.ranges;
  return coming && coming.join() === podCidr?.join() ? coming : recordedRanges(configMaps);
}

export function resolveRanges(settings: ClusterSettings, facts: Facts, diagnostics: Diagnostics): Ranges {
  const migrated = migratedRanges(settings, facts);
  const standing = migrated && !isControlPlanesRange(migrated, facts) && { isMigrated: true };
  const podCidrs = agreedRanges(podPath, settings.podCidr, migrated ?? facts.ranges.pods, diagnostics);
  const services = agreedRanges(servicePath, settings.serviceCidr, facts.ranges.services, diagnostics);
  const ranges = { pods: withPrefixes(podCidrs, settings, facts, diagnostics), services, ...standing };
  if (podCidrs.length === 0) {
    diagnostics.skip("the pod range", `the cluster does not show it and ${podPath} is not set`);
  }
  if (services.length === 0) {
    diagnostics.skip("the Service range", `the cluster does not show it and ${servicePath} is not set`);
  }

  // Where the stack and the cluster disagree, the user should also hear what else is wrong with the stack's ranges.
  const asGiven = {
    pods: settings.podCidr?.map((cidr) => ({ cidr, nodePrefix: 0 })) ?? ranges.pods,
    services: settings.serviceCidr ?? services,
    ...standing,
  };
  checkConsistent(asGiven, facts, diagnostics);
  checkClearOf(facts.nodes, asGiven, diagnostics);
  return ranges;
}
