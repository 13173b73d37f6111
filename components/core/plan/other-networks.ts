import type { V1DaemonSet } from "@kubernetes/client-node";
import { labels } from "../../../cluster/names";
import { agentOf, liveAgent, probedRevision } from "../../../cluster/state/agents";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import type { Facts } from "../../../cluster/state/facts";
import { isLinux, namesOf } from "../../../cluster/state/nodes";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import type { PlanContext } from "./context";
import { networkOf, networksAmong } from "./known-networks";

/** Also true when someone has deleted the agent's DaemonSet, and left the rest. */
export function isInstalled(name: string, facts: Facts): boolean {
  return (
    liveAgent(facts, name) !== undefined ||
    facts.configMaps.some(({ metadata }) => metadata?.labels?.[labels.agent] === name) ||
    facts.nodes.some((node) => probedRevision(name, node))
  );
}

/** Refuses to put a second pod network beside one that is there: pods made before and after could not talk. */
export function checkNoOtherNetwork(
  plugin: string,
  adopted: V1DaemonSet | undefined,
  handsOver: boolean,
  { facts, diagnostics, migration }: PlanContext,
): void {
  const own = adopted ?? liveAgent(facts, plugin)?.daemonSet;
  const subject = { path: settingPath("network", "plugin"), value: plugin };
  const neighbour = migration?.neighbour?.plugin;
  const isNeighbour = (daemonSet: V1DaemonSet): boolean =>
    neighbour !== undefined && agentOf(daemonSet)?.name === neighbour;
  const others = networksAmong(facts.daemonSets).filter((daemonSet) => daemonSet !== own && !isNeighbour(daemonSet));
  for (const other of others) {
    const network = networkOf(other) ?? "";
    const running = agentOf(other)?.name;
    diagnostics.refuse(
      running
        ? {
            ...subject,
            reason: `The cluster runs ${network}. Changing the plugin node by node would split the network, because pods on one plugin cannot reach pods on another.`,
            remedy: `Set it back to ${running}. To move the cluster without an outage, use ${settingPath("migration")}: see docs/guides/migration.md.`,
          }
        : {
            ...subject,
            reason: `${network} is already installed, and not by Weft: DaemonSet ${qualifiedName(other)}.`,
            remedy:
              "Weft does not replace a running network. `weft import` describes it; `plugin: external` leaves it to its owner.",
          },
    );
  }

  // A kubelet reports Ready only once it has a CNI configuration, which finds the plugins that have no known DaemonSet.
  const ready = namesOf(facts.nodes.filter((node) => isLinux(node) && node.health === "ready"));
  if (others.length === 0 && !adopted && !isInstalled(plugin, facts) && !handsOver && !neighbour && ready.length > 0) {
    diagnostics.refuse({
      ...subject,
      reason: `Something else has given these nodes a pod network, for they are Ready: ${listOf(ready)}.`,
      remedy:
        "Look in /etc/cni/net.d there. If it holds only a leftover or the runtime's default, remove that and restart the runtime.",
    });
  }
}
