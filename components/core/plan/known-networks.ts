// What can be told of a pod network from its DaemonSet's name, whoever has installed it. This file imports no
// plugin's folder: the plugins import it, and `weft check` must not wait for Pulumi's SDK.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { agentOf } from "../../../cluster/state/agents";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import { migrationAgent } from "../../../cluster/names";
import type { NetworkTraits, ProbedSide, Quirks } from "../../../cluster/probe/settings";

interface KnownNetwork {
  /** For messages. In lower case it is the name of Weft's plugin for it, if there is one. */
  readonly title: string;
  /** For the probe. */
  readonly quirks?: Quirks;
  /** For a diagnosis, which finds fewer causes without them. */
  readonly traits?: Partial<Omit<NetworkTraits, "agents">>;
}

const flannel = {
  cniTypes: ["flannel"],
  addressAnnotations: ["flannel.alpha.coreos.com/public-ip", "flannel.alpha.coreos.com/public-ipv6"],
  chains: ["FLANNEL-"],
  wireguardPorts: { "flannel-wg": 51820, "flannel-wg-v6": 51821 },
};

const calico = {
  cniTypes: ["calico"],
  addressAnnotations: ["projectcalico.org/IPv4Address", "projectcalico.org/IPv6Address"],
  chains: ["cali-"],
  wireguardPorts: { "wireguard.cali": 51820, "wg-v6.cali": 51821 },
  routesComeBy: "BGP, on TCP port 179, unless the pool uses VXLAN",
};

const canal = {
  ...flannel,
  cniTypes: [...calico.cniTypes, ...flannel.cniTypes],
  chains: [...calico.chains, ...flannel.chains],
};

/** The first match counts. Canal comes first, since it can share a name with its parts. */
const knownNetworks: readonly (KnownNetwork & { readonly daemonSetName: RegExp })[] = [
  { title: "Canal", daemonSetName: /(^|-)canal(-node)?$/, traits: canal },
  { title: "Calico", daemonSetName: /^calico-node$/, traits: calico },
  { title: "Flannel", daemonSetName: /(^|-)flannel(-ds(?!.*windows).*)?$/, traits: flannel },
  {
    title: "Cilium",
    daemonSetName: /^cilium$/,
    quirks: { setsRouteMtu: true, servesPods: "Cilium" },
    traits: { cniTypes: ["cilium-cni"], chains: ["CILIUM_"], wireguardPorts: { cilium_wg0: 51871 } },
  },
  {
    title: "Contiv",
    daemonSetName: /^contiv-netplugin$/,
    quirks: { pinsClients: true, needsGrace: true, servesPods: "Contiv" },
    traits: { cniTypes: ["contivk8s"] },
  },
  { title: "Weave Net", daemonSetName: /^weave-net$/ },
  { title: "Antrea", daemonSetName: /^antrea-agent$/ },
  { title: "kube-router", daemonSetName: /^kube-router$/ },
  { title: "Kube-OVN", daemonSetName: /^kube-ovn-cni$/ },
  { title: "OVN-Kubernetes", daemonSetName: /^ovnkube-node$/ },
  { title: "kindnet", daemonSetName: /^kindnet$/ },
];

/** A plugin of Weft's own need not be listed: its agent for the pod network has the plugin's name, which is one word. */
function recognise(daemonSet: V1DaemonSet): KnownNetwork | undefined {
  const { name = "" } = daemonSet.metadata ?? {};
  const known = knownNetworks.find(({ daemonSetName }) => daemonSetName.test(name));
  const own = known ? undefined : agentOf(daemonSet)?.name;
  return known ?? (own && !own.includes("-") ? { title: own } : undefined);
}

export function networkOf(daemonSet: V1DaemonSet): string | undefined {
  return recognise(daemonSet)?.title;
}

/** The DaemonSets with no pod whose network runs from another one. Some installers make one for each architecture. */
export function unusedDaemonSets(daemonSets: readonly V1DaemonSet[]): V1DaemonSet[] {
  const isIdle = (each: V1DaemonSet): boolean => each.status?.desiredNumberScheduled === 0 && !agentOf(each);
  const running = new Set(daemonSets.filter((each) => !isIdle(each)).flatMap((each) => networkOf(each) ?? []));
  return daemonSets.filter((each) => isIdle(each) && running.has(networkOf(each) ?? ""));
}

export function networksAmong(daemonSets: readonly V1DaemonSet[]): V1DaemonSet[] {
  const unused = unusedDaemonSets(daemonSets);
  return daemonSets.filter((daemonSet) => networkOf(daemonSet) !== undefined && !unused.includes(daemonSet));
}

/** The distinct networks that these DaemonSets run. */
export function knownNetworksAmong(daemonSets: readonly V1DaemonSet[]): KnownNetwork[] {
  return [...new Set(networksAmong(daemonSets).flatMap((daemonSet) => recognise(daemonSet) ?? []))];
}

const rangeSeparator = " and ";

/** The two sides of a migration as its agent's settings, which is where every probe learns of them. */
export function settingsOfSides(from: ProbedSide, to: ProbedSide): Record<string, string> {
  const enforcing = Object.entries({ from, to }).flatMap(([key, { enforcesPolicy }]) => (enforcesPolicy ? key : []));
  return {
    from: from.ranges.join(rangeSeparator),
    to: to.ranges.join(rangeSeparator),
    ...Object.fromEntries(enforcing.map((key) => [`${key}Policy`, "enforced"])),
  };
}

function sidesAmong(daemonSets: readonly V1DaemonSet[]): ProbedSide[] | undefined {
  const { settings } = daemonSets.map((each) => agentOf(each)).findLast((each) => each?.name === migrationAgent) ?? {};
  return (
    settings &&
    ["from", "to"].map((key) => ({
      ranges: settings[key]?.split(rangeSeparator) ?? [],
      enforcesPolicy: `${key}Policy` in settings,
    }))
  );
}

/** Quirks follow from the DaemonSets and not from the stack, since the network need not be Weft's. */
export function quirksOf(daemonSets: readonly V1DaemonSet[]): Quirks {
  const listed = knownNetworksAmong(daemonSets).reduce<Quirks>((all, { quirks }) => ({ ...all, ...quirks }), {});
  const replacement = daemonSets.find((daemonSet) => agentOf(daemonSet)?.settings.kubeProxyReplacement);
  const sides = sidesAmong(daemonSets);
  return { ...listed, ...(sides && { sides }), ...(replacement && { servesNodes: networkOf(replacement) }) };
}

/** A meta-plugin's CNI configuration sorts first on purpose, and delegates to the network plugin's. */
const metaPlugins = ["multus", "multus-shim"];

export function traitsOf(daemonSets: readonly V1DaemonSet[]): NetworkTraits {
  const all = knownNetworksAmong(daemonSets).map(({ traits = {} }) => traits);
  const types = all.flatMap(({ cniTypes = [] }) => cniTypes);
  const networks = networksAmong(daemonSets);
  const proxies = daemonSets.filter(
    (each) => each.metadata?.name === "kube-proxy" || recognise(each)?.quirks?.servesPods,
  );
  return {
    agents: { pods: [...new Set(networks.map(qualifiedName))], services: [...new Set(proxies.map(qualifiedName))] },
    cniTypes: types.length > 0 ? [...types, ...metaPlugins] : [],
    addressAnnotations: all.flatMap(({ addressAnnotations = [] }) => addressAnnotations),
    chains: all.flatMap(({ chains = [] }) => chains),
    wireguardPorts: Object.fromEntries(all.flatMap(({ wireguardPorts = {} }) => Object.entries(wireguardPorts))),
    routesComeBy: all.find(({ routesComeBy }) => routesComeBy)?.routesComeBy,
  };
}
