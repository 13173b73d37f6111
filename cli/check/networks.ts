// What a diagnosis needs to know of the network plugin. A plugin that Weft does not know is still checked.
import type { V1DaemonSet } from "@kubernetes/client-node";
import type { NetworkTraits } from "../../cluster/diagnosis/evidence";
import { kindsAmong, networksAmong } from "../../components/core/plan/known-networks";

/** A meta-plugin's CNI configuration sorts first on purpose, and delegates to the network plugin's. */
const metaPlugins = ["multus", "multus-shim"];

export function networkNames(daemonSets: readonly V1DaemonSet[]): string[] {
  return kindsAmong(daemonSets).map(({ title }) => title);
}

export function traitsOf(daemonSets: readonly V1DaemonSet[]): NetworkTraits {
  const all = kindsAmong(daemonSets).map(({ traits = {} }) => traits);
  const types = all.flatMap(({ cniTypes = [] }) => cniTypes);
  return {
    agents: {
      pods: networksAmong(daemonSets),
      services: daemonSets.filter(({ metadata }) => metadata?.name === "kube-proxy"),
    },
    cniTypes: types.length > 0 ? [...types, ...metaPlugins] : [],
    addressAnnotations: all.flatMap(({ addressAnnotations = [] }) => addressAnnotations),
    chains: all.flatMap(({ chains = [] }) => chains),
    wireguardPorts: Object.fromEntries(all.flatMap(({ wireguardPorts = {} }) => Object.entries(wireguardPorts))),
    routesComeBy: all.find(({ routesComeBy }) => routesComeBy)?.routesComeBy,
  };
}
