// How the pods' packets get between nodes: pools, tunnels and BGP.
import type { Family } from "../../cluster/cidr";
import { liveAgent } from "../../cluster/state/agents";
import { journalAmong } from "../../cluster/state/journal";
import { settingPath } from "../core/config/diagnostics";
import type { AgentGlobalChange, Settings } from "../core/plan/agent";
import { hasWorked, lastAppliedSettings } from "../core/rollout/live-state";
import { isInCutover } from "./agent";
import { bgpObjects, reflectorsOf } from "./bgp";
import type { Core } from "./core";
import type { Felix } from "./felix";
import type { CalicoContext } from "./inspect";
import { familiesOf, isEncapsulation, livePools, needsBgp, type Pool, poolObject } from "./pools";
import type { CalicoSettings, Encapsulation } from "./settings";

export const name = "calico";

export interface Routing {
  readonly pools: readonly Pool[];
  readonly families: readonly Family[];
  /** The encapsulation of a new pool that sets none. */
  readonly usual: Encapsulation;
  /** The encapsulations in use once the run is done. */
  readonly encapsulations: readonly Encapsulation[];
  readonly usesBgp: boolean;
}

export const immutable = {
  vxlanPort: {
    path: settingPath("network", "felix"),
    because: "each node sends to the port on which it listens itself",
  },
  vxlanVni: { path: settingPath("network", "felix"), because: "a node drops packets that carry another VNI" },
};

/** What is left out stays as it runs, so that a dropped line never stops BGP under a pool that needs it. */
export function routingOf(settings: CalicoSettings, pools: readonly Pool[], context: CalicoContext): Routing {
  const lastApplied = lastAppliedSettings(context.facts, name);
  const live = livePools(context.inspected);
  const earlier = isEncapsulation(lastApplied?.encapsulation) ? lastApplied.encapsulation : undefined;
  const usual = settings.encapsulation ?? live[0]?.encapsulation ?? earlier ?? "vxlan";
  const unlisted = live.filter(({ cidr }) => !pools.some((pool) => pool.cidr === cidr));
  const encapsulations = [
    ...pools.map((pool) => pool.encapsulation ?? live.find(({ cidr }) => cidr === pool.cidr)?.encapsulation ?? usual),
    ...unlisted.map(({ encapsulation }) => encapsulation),
  ];
  // A preview cannot see the pools in etcd that the stack does not list.
  const mayNeedBgp = settings.datastore === "etcd" && lastApplied?.mode === "bgp";
  return {
    pools,
    families: familiesOf(pools),
    usual,
    encapsulations,
    usesBgp: settings.bgp !== undefined || mayNeedBgp || encapsulations.some(needsBgp),
  };
}

export function transportOf({ encapsulations, usesBgp }: Routing, { felix }: Core): string {
  const uses = (word: string): boolean => encapsulations.some((each) => each.startsWith(word));
  const needs = [
    ...(uses("vxlan") ? [`UDP port ${felix.VXLANPORT ?? "4789"}`] : []),
    ...(uses("ipip") ? ["IP protocol 4"] : []),
    ...(usesBgp ? ["TCP port 179"] : []),
  ];
  const bare = encapsulations.some((each) => /none|cross/.test(each));
  return `Calico needs ${needs.join(" and ")} open between all nodes${bare ? ", and a network that forwards pods' addresses" : ""}`;
}

/** A pool that needs BGP waits until every node speaks it. Any other comes first, so that nodes can give BGP up. */
export function routingChanges(
  routing: Routing,
  core: Core,
  settings: CalicoSettings,
  context: CalicoContext,
): AgentGlobalChange[] {
  const { facts } = context;
  const modes = [
    liveAgent(facts, name)?.settings,
    lastAppliedSettings(facts, name),
    ...journalAmong(facts.configMaps, name).behind,
  ];
  const awaitsBgp = routing.usesBgp && hasWorked(facts, name) && modes.some((each) => each?.mode === "vxlan");
  const options = { usual: routing.usual, inCutover: isInCutover(name, settings, context) };
  const reflectors = reflectorsOf(settings.bgp, context);
  // A node that has yet to join or to start Calico cannot be labelled as a route reflector.
  const awaitsNodes = reflectors.some((node) => context.joining.includes(node) || !hasWorked(facts, name));
  const liveRanges = livePools(context.inspected).map(({ cidr }) => cidr);
  const mayAddPool = routing.pools.some(({ cidr }) => !liveRanges.includes(cidr));
  return [
    {
      name: "pools",
      path: settingPath("network", "pools"),
      stage: awaitsBgp ? "afterAll" : "before",
      carriesTraffic: true,
      entries: routing.pools.map((pool) => poolObject(pool, core, options, context)),
      effect: `${mayAddPool ? "a new pool is never deleted, and " : ""}with another tunnel connections stall for a few seconds`,
    },
    {
      name: "BGP settings",
      path: settingPath("network", "bgp"),
      stage: awaitsNodes ? "after" : "before",
      carriesTraffic: true,
      entries: bgpObjects(settings.bgp, reflectors, core, context),
      effect: "BGP sessions that change start anew, and their routes are gone until then",
    },
  ];
}

/** The tunnel's settings, without those that say what Felix would do anyway. */
export function tunnelSettings(felix: Felix): Settings {
  return {
    ...(felix.VXLANPORT && felix.VXLANPORT !== "4789" && { vxlanPort: felix.VXLANPORT }),
    ...(felix.VXLANVNI && felix.VXLANVNI !== "4096" && { vxlanVni: felix.VXLANVNI }),
  };
}
