// Cilium beside another plugin. It knows pods by the identities that it gives them, and so none of the other's.
import type { KubernetesObject, V1NetworkPolicy, V1NetworkPolicyPort } from "@kubernetes/client-node";
import { migrationAgent } from "../../cluster/names";
import type { Side } from "../../cluster/state/migration";
import { inBatches } from "../../cluster/waiting";
import { contentHash } from "../core/kube/encoding";
import { hasAny, rulesWithPods } from "../core/kube/network-policies";
import type { Coexistence, Inexact } from "../core/plan/coexistence";
import { type Cilium, tunnelPort } from "./config";
import type { Config } from "./settings";

const apiVersion = "cilium.io/v2";

export const policyKinds = ["ciliumnetworkpolicies", "ciliumclusterwidenetworkpolicies"].map(
  (plural) => `/apis/${apiVersion}/${plural}`,
);

/** Cilium takes 40 ports in one list. */
const portsPerList = 40;

/** Cilium looks a port's name up in the receiving pod, so towards the other plugin's pods a name stands for every port. */
function toPorts(ports: readonly V1NetworkPolicyPort[] = [], knowsNames: boolean): object {
  const all = ports.map(({ port = 0, endPort, protocol = "TCP" }) => ({
    port: typeof port === "string" && !knowsNames ? "0" : String(port),
    ...(endPort && { endPort }),
    protocol,
  }));
  return all.length > 0 ? { toPorts: inBatches(all, portsPerList).map((list) => ({ ports: list })) } : {};
}

/** The sender's node tags a packet of the other plugin's pods as `unmanaged`. Any other node knows only its address. */
function admitting({ ranges }: Side, ingress: readonly object[], egress: readonly object[]): object {
  const entities = ["unmanaged"];
  return {
    enableDefaultDeny: { ingress: false, egress: false },
    ...(ingress.length > 0 && {
      ingress: ingress.flatMap((ports) => [
        { fromEntities: entities, ...ports },
        { fromCIDR: ranges, ...ports },
      ]),
    }),
    ...(egress.length > 0 && {
      egress: egress.flatMap((ports) => [
        { toEntities: entities, ...ports },
        { toCIDR: ranges, ...ports },
      ]),
    }),
  };
}

/** The exception belongs to its NetworkPolicy, so it is deleted with that. */
function exceptionFor(policy: V1NetworkPolicy, other: Side): KubernetesObject[] {
  const withPods = rulesWithPods(policy);
  if (!hasAny(withPods)) return [];
  const { ingress, egress } = withPods;
  const { namespace, name = "", uid = "" } = policy.metadata ?? {};
  const ownerReferences = [{ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", name, uid }];
  const metadata = { namespace, name: `${migrationAgent}-${contentHash(name)}`, ownerReferences };
  const rules = admitting(
    other,
    ingress.map(({ ports }) => toPorts(ports, true)),
    egress.map(({ ports }) => toPorts(ports, false)),
  );
  const spec = { endpointSelector: policy.spec?.podSelector ?? {}, ...rules };
  const exception = { apiVersion, kind: "CiliumNetworkPolicy", metadata, spec };
  return [exception];
}

function exceptions(choice: Inexact, policies: readonly V1NetworkPolicy[], other: Side): KubernetesObject[] {
  if (choice === "byPort") return policies.flatMap((policy) => exceptionFor(policy, other));
  const spec = { endpointSelector: {}, ...admitting(other, [{}], [{}]) };
  const exception = { apiVersion, kind: "CiliumClusterwideNetworkPolicy", metadata: { name: migrationAgent }, spec };
  return [exception];
}

/** Keys with which packets take another way through the node, or a policy holds where no exception reaches. */
const otherDataPaths = ["enable-bpf-masquerade", "enable-endpoint-routes", "enable-host-firewall", "enable-ipsec"];

/** @param config All keys that the agent runs with, beyond those that Weft sets. */
export function coexistenceOf(cilium: Cilium, config: Config): Coexistence {
  const { encapsulation, wireguard, kubeProxyReplacement, pods } = cilium;
  const { "enable-policy": enforcement = "default", "datapath-mode": links = "veth" } = config;
  const enforcesPolicy = enforcement !== "never";
  const mode = [
    encapsulation === "none" ? "native routing" : encapsulation,
    wireguard && "wireguard",
    kubeProxyReplacement && "kubeProxyReplacement",
    links !== "veth" && links,
    enforcement === "always" && "enable-policy always",
    ...otherDataPaths.filter((key) => config[key] === "true"),
  ];
  return {
    mode: mode.filter(Boolean).join(", "),
    ranges: pods.map(({ cidr }) => cidr),
    udpPorts: [tunnelPort(cilium) ?? []].flat(),
    links: ["cilium_*"],
    podLinks: "lxc*",
    bypassesConntrack: true,
    servesPods: true,
    enforcesPolicy,
    ...(enforcesPolicy && { exceptions }),
  };
}
