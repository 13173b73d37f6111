// Whether two plugins can run side by side on this cluster.
import { pathOf } from "../../../cluster/api/paths";
import { contains, familyOf, overlaps } from "../../../cluster/cidr";
import { liveAgent } from "../../../cluster/state/agents";
import { listOf } from "../../../cluster/wording";
import { runningMode } from "../../core/adoption/running-proxy";
import { settingPath } from "../../core/config/diagnostics";
import type { PlannedPlugin } from "../../core/contract/plugin";
import type { Coexistence } from "../../core/plan/coexistence";
import type { PlanContext } from "../../core/plan/context";
import { isControlPlanesRange } from "../../core/plan/ranges";
import { triedPairs, triedProxyModes } from "./pairs";

export type Coexisting = PlannedPlugin & { readonly coexistence: Coexistence };

export type Pair = Readonly<Record<"from" | "to", Coexisting>>;

function describe({ name, coexistence }: PlannedPlugin): string {
  if (!coexistence) return name;
  const hasIpv6 = coexistence.ranges.some((range) => familyOf(range) === 6);
  return `${name} (${coexistence.mode}${hasIpv6 ? ", IPv6" : ""})`;
}

function coexists(plugin: PlannedPlugin): plugin is Coexisting {
  return plugin.coexistence !== undefined;
}

/** Returns the two plugins, unless no traffic has shown that they work together in these modes. */
export function triedPair(from: PlannedPlugin, to: PlannedPlugin, { diagnostics }: PlanContext): Pair | undefined {
  const name = `${describe(from)} → ${describe(to)}`;
  if (coexists(from) && coexists(to) && triedPairs.includes(name)) return { from, to };
  diagnostics.refuse({
    path: settingPath("migration", "to"),
    reason: `No traffic has been seen to survive ${name}, so Weft does not try it on your cluster.`,
    remedy: `Weft can do these: ${triedPairs.join("; ")}. Change to one of these modes in a run of its own, and to the mode that you want after the migration.`,
  });
  return undefined;
}

function checkRange({ from, to }: Pair, { facts, ranges, diagnostics }: PlanContext): void {
  const wanted = to.coexistence.ranges;
  const refuse = (reason: string, remedy: string): void =>
    diagnostics.refuse({ path: settingPath("migration", "podCidr"), value: wanted.join(", "), reason, remedy });
  const overlapping = (others: readonly string[]): string =>
    others.filter((other) => wanted.some((range) => overlaps(range, other))).join(" and ");
  const [ofPods, ofServices] = [overlapping(from.coexistence.ranges), overlapping(ranges.services)];
  const usesNodeBlocks = to.agents.some(({ agent }) => agent.ranges === undefined);
  const unused = "Give the new plugin a range that nothing uses.";

  if (usesNodeBlocks && !isControlPlanesRange(wanted, facts)) {
    refuse(
      `${to.name} takes each node's block from its Node, and a Node's block cannot change.`,
      `Give the control plane's range${facts.ranges.pods ? `, ${facts.ranges.pods.join(" and ")}` : ""}, which must be free.`,
    );
  } else if (ofPods) {
    const remedy = usesNodeBlocks
      ? `${to.name} can use no other range, so it cannot run beside this ${from.name}.`
      : unused;
    refuse(`It overlaps ${from.name}'s range, ${ofPods}.`, remedy);
  }
  if (ofServices) refuse(`It overlaps the Service range, ${ofServices}.`, unused);
  const inside = facts.nodes.filter(({ addresses }) =>
    addresses.some((it) => wanted.some((range) => contains(range, it))),
  );
  if (inside.length > 0) refuse(`It holds the address of ${listOf(inside.map(({ name }) => name))}.`, unused);
}

function checkProxy({ from, to }: Pair, { facts, ranges, proxyMode, diagnostics }: PlanContext): void {
  const path = settingPath("kubeProxy", "mode");
  const untried = [proxyMode, runningMode(facts)].find((mode) => mode !== undefined && !triedProxyModes.includes(mode));
  if (untried) {
    const reason = `No traffic has been seen to survive a migration with kube-proxy's mode ${untried}.`;
    diagnostics.refuse({
      path,
      reason,
      remedy: `First change it to ${triedProxyModes.join(" or ")}, in a run of its own.`,
    });
  }
  if (from.coexistence.servesPods || to.coexistence.servesPods) return;
  if (proxyMode === undefined) {
    const reason = `${to.name}'s pods use kube-proxy, which must be given their range when the migration finishes.`;
    diagnostics.refuse({ path: settingPath("kubeProxy"), reason, remedy: "Add this section, so that Weft adopts it." });
  }
  if (ranges.services.length === 0) {
    const reason = "The cluster does not show its Service range.";
    diagnostics.refuse({ path: settingPath("cluster", "serviceCidr"), reason, remedy: "Set it." });
  }
}

function objectsOf({ agents }: PlannedPlugin): string[] {
  return agents.flatMap(({ agent }) => [agent.daemonSet, ...Object.values(agent.objects)].map(pathOf));
}

export function checkPair(pair: Pair, context: PlanContext): void {
  const { from, to } = pair;
  const { facts, diagnostics } = context;
  const path = settingPath("migration", "to");
  checkRange(pair, context);
  checkProxy(pair, context);
  for (const port of to.coexistence.udpPorts.filter((each) => from.coexistence.udpPorts.includes(each))) {
    const reason = `${from.name} has this UDP port on every node.`;
    diagnostics.refuse({ path: `${path}.port`, value: port, reason, remedy: "Leave it out to get a free one." });
  }
  const shared = objectsOf(to).filter((each) => objectsOf(from).includes(each));
  if (shared.length > 0) {
    diagnostics.refuse({ path, reason: `Both plugins need ${listOf(shared)}.`, remedy: "Choose another plugin." });
  }
  if (to.agents.some(({ agent }) => agent.isAdopted)) {
    const reason = `${to.name} is already installed, and not by Weft.`;
    diagnostics.refuse({ path, reason, remedy: "Uninstall it with the tool that installed it." });
  }
  if (from.agents.some(({ agent }) => !liveAgent(facts, agent.name))) {
    diagnostics.refuse({
      path: settingPath("migration"),
      reason: `Weft has yet to install or adopt ${from.name}.`,
      remedy: "Run `pulumi up` once without this section.",
    });
  }
}
