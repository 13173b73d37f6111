// Whether a plugin's template is someone else's, and what it was when Weft took it over.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { agentOf, liveAgent } from "../../../cluster/state/agents";
import type { Api } from "../../../cluster/api/client";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import type { Facts } from "../../../cluster/state/facts";
import { systemNamespace } from "../../../cluster/names";
import { inspectConfigMaps } from "../plan/direct-api";
import { checkNoOtherNetwork } from "../plan/other-networks";
import type { PlanContext } from "../plan/context";
import { settingPath } from "../config/diagnostics";
import { networkOf, networksAmong } from "../plan/known-networks";
import type { HandoverSettings } from "../config/handover";
import { type Snapshot, storedSnapshot } from "../plan/snapshot";
import { type Reader, snapshotOf, Unadoptable } from "./reader";
import { Template } from "./template";

export interface Adoption<Reading> {
  readonly snapshot: Snapshot;
  readonly found: Reading;
  /** Set until Weft has taken it over. */
  readonly foreign: V1DaemonSet | undefined;
}

/** Among an adopted agent's settings, where it outlasts a snapshot that someone has deleted. */
export const adoptedMark = { template: "adopted" } as const;

/** The DaemonSet that someone else's template is in, whether or not Weft has taken it over. */
function adoptedDaemonSet(plugin: string, facts: Facts): V1DaemonSet | undefined {
  const live = liveAgent(facts, plugin);
  if (live) return live.settings.template === adoptedMark.template ? live.daemonSet : undefined;
  const foreign = networksAmong(facts.daemonSets).filter((each) => networkOf(each)?.toLowerCase() === plugin);
  return foreign.length === 1 ? foreign[0] : undefined;
}

/** The facts of every run lack the ConfigMaps of an install in a namespace of its own. */
export async function inspectInheritance(plugin: string, api: Api, facts: Facts): Promise<Partial<Facts>> {
  const daemonSet = adoptedDaemonSet(plugin, facts) ?? storedSnapshot(plugin, facts)?.daemonSet;
  const namespace = daemonSet?.metadata?.namespace ?? systemNamespace;
  return namespace === systemNamespace ? {} : inspectConfigMaps(api, facts);
}

/** Also refuses a plugin beside another network. The snapshot outlives the DaemonSet, and so do its settings. */
export function findAdoption<Reading>(
  plugin: string,
  reader: Reader<Reading>,
  handover: HandoverSettings | undefined,
  { facts, diagnostics }: PlanContext,
): Adoption<Reading> | undefined {
  const candidate = adoptedDaemonSet(plugin, facts);
  const own = candidate ?? liveAgent(facts, plugin)?.daemonSet;
  checkNoOtherNetwork(plugin, facts, diagnostics, handover !== undefined, own);
  if (own && !candidate) return undefined;

  const foreign = candidate && !agentOf(candidate) ? candidate : undefined;
  try {
    const stored = foreign ? undefined : storedSnapshot(plugin, facts);
    const snapshot = stored ?? (candidate && snapshotOf(candidate, reader, facts));
    if (snapshot && handover) {
      diagnostics.refuse({
        path: settingPath("network", "handover"),
        reason: `DaemonSet ${qualifiedName(snapshot.daemonSet)} runs the network, and Weft adopts that.`,
        remedy: "Leave it out.",
      });
    }
    return snapshot && { snapshot, foreign, found: reader.read(new Template(snapshot)) };
  } catch (error) {
    if (!(error instanceof Unadoptable)) throw error;
    diagnostics.refuse({
      path: settingPath("network", "plugin"),
      value: plugin,
      reason: `Weft cannot adopt DaemonSet ${qualifiedName(candidate ?? {})}: ${error.message}.`,
      remedy: "Use `plugin: external`, which leaves it to its owner.",
    });
    return undefined;
  }
}
