// Describes a running Calico as the settings of a stack file.
import { canonicalAddress, type Family, isAddress } from "../../../cluster/cidr";
import { splitEndpoint } from "../../../cluster/endpoint";
import { type Json, valueAt } from "../../../cluster/json";
import type { LiveObject } from "../../../cluster/state/global-objects";
import { describeEtcd } from "../../core/adoption/etcd";
import { type Description, otherVariables, type Reader, Unadoptable } from "../../core/adoption/reader";
import type { Template } from "../../core/adoption/template";
import { type InterfaceChoice, interfaceSchema } from "../../core/config/interface";
import { defaultCniBinDir } from "../../core/kube/objects";
import { settingFor } from "../felix";
import type { CalicoFacts } from "../inspect";
import { livePools, needsBgp } from "../pools";
import { stored } from "../resources";
import { companionsAmong, type FoundNode, nodeIn, readNode, refuseNativeCrds } from "./template";

export interface FoundCalico extends FoundNode {
  readonly interface: InterfaceChoice | undefined;
  /** The IP families in which calico-node detects a node address. */
  readonly families: readonly Family[];
}

/** Felix's variables that Weft derives from other settings. */
const derivedFelix = /^(TYPHAK8S|HEALTHENABLED$|IPV6SUPPORT$|(IPINIP|VXLAN|WIREGUARD)MTU)/;
const usualVariables =
  /^(DATASTORE_TYPE|WAIT_FOR_DATASTORE|NODE_?NAME|CLUSTER_TYPE|IP6?|USE_POD_CIDR|NO_DEFAULT_POOLS|ETCD_.*|CALICO_(NETWORKING_BACKEND|DISABLE_FILE_LOGGING|K8S_NODE_REF|CNI_SERVICE_ACCOUNT|IPV[46]POOL_.*))$/;

function interfaceIn(template: Template): InterfaceChoice | undefined {
  const [, method, value = ""] =
    /^([a-z-]+)=([^,]+)$/.exec(template.variable(nodeIn(template), "IP_AUTODETECTION_METHOD") ?? "") ?? [];
  const exact = /^\^((?:\w|\\\W)+)\$$/.exec(value)?.[1]?.replaceAll("\\", "");
  const choices: Json = {
    interface: exact ?? { regex: value },
    cidr: { cidr: value },
    "can-reach": { canReach: value },
  };
  return method && choices[method] ? interfaceSchema.safeParse(choices[method]).data : undefined;
}

function read(template: Template): FoundCalico {
  const node = readNode(template);
  if (node.backend === "none") throw new Unadoptable("it only enforces policy, and something else carries the packets");
  const { IP = "", IP6 } = Object.fromEntries(template.variables(nodeIn(template)));
  const families = ([4, 6] as const).filter((family) => (family === 4 ? IP : IP6 || "none") !== "none");
  return { ...node, interface: interfaceIn(template), families };
}

/** The settings that Calico and Canal have in common. */
export function describeNode(template: Template, found: FoundNode, modelled: readonly string[] = []): Description {
  const { version, mtu, cniBinDir, etcd, typhaReplicas } = found;
  const given = Object.entries(found.felix).filter(([name]) => !derivedFelix.test(name));
  const felix = given.flatMap(([name, value]) => {
    const key = settingFor(name, value);
    return key ? [[key, value] as const] : [];
  });
  const isModelled = (name: string): boolean =>
    usualVariables.test(name) ||
    modelled.includes(name) ||
    derivedFelix.test(name.replace(/^FELIX_/, "")) ||
    felix.some(([key]) => `FELIX_${key.toUpperCase()}` === name.toUpperCase());
  return {
    network: {
      version,
      mtu,
      ...(cniBinDir !== defaultCniBinDir && { cniBinDir }),
      ...(etcd && { datastore: "etcd" }),
      ...(typhaReplicas > 0 && { typha: { replicas: typhaReplicas } }),
      felix: Object.fromEntries(felix),
    },
    etcd: etcd && describeEtcd(etcd),
    unmodelled: [
      ...otherVariables(template, nodeIn(template), { test: isModelled }),
      "Calico's FelixConfigurations and policies",
    ],
  };
}

/** An encapsulation that needs BGP is left out where none runs: naming it would start BGP. */
function describePools({ backend }: FoundCalico, inspected: CalicoFacts): Json {
  const pools = livePools(inspected).map(({ encapsulation, ...pool }) => ({
    ...pool,
    encapsulation: backend === "bird" || !needsBgp(encapsulation) ? encapsulation : undefined,
  }));
  const [only, second] = pools;
  if (!only || second || only.disabled || only.cidr.includes(":")) {
    return { pools: Object.fromEntries(pools.map(({ name, ...pool }) => [name, pool])) };
  }
  // A single pool's settings go to the top level, as in an inventory. Naming the pool keeps them off any that is added later.
  const { name, cidr, ...settings } = only;
  return { ...settings, pools: { [name]: { cidr } } };
}

/** Unset for a BGPPeer that the stack's settings cannot fully express. */
function describePeer({ object }: LiveObject): Json | undefined {
  const { peerIP, asNumber, ...rest } = (object.spec ?? {}) as Json;
  if (typeof peerIP !== "string" || typeof asNumber !== "number" || Object.keys(rest).length > 0) return undefined;
  if (isAddress(peerIP)) return canonicalAddress(peerIP) === peerIP ? { address: peerIP, asNumber } : undefined;
  const { host, port } = URL.canParse(`https://${peerIP}`) ? splitEndpoint(peerIP) : { host: "", port: 0 };
  return isAddress(host) ? { address: host, port, asNumber } : undefined;
}

function describeBgp({ backend }: FoundCalico, inspected: CalicoFacts): { bgp: Json; unlisted: string[] } {
  const peers = stored("BGPPeer", inspected).map(
    (peer) => [peer.name, backend === "bird" ? describePeer(peer) : undefined] as const,
  );
  const configuration = stored("BGPConfiguration", inspected).find(({ name }) => name === "default")?.object;
  const spec = (key: string): unknown => (backend === "bird" ? valueAt(configuration, ["spec", key]) : undefined);
  return {
    bgp: { asNumber: spec("asNumber"), mesh: spec("nodeToNodeMeshEnabled"), peers: Object.fromEntries(peers) },
    unlisted: peers.filter(([, peer]) => !peer).map(([name]) => `BGPPeer ${name}`),
  };
}

export const calicoReader: Reader<FoundCalico, CalicoFacts> = {
  read,
  companions: companionsAmong,
  check: refuseNativeCrds,
  describe: (template, inspected) => {
    const found = read(template);
    const node = describeNode(template, found, found.interface ? ["IP_AUTODETECTION_METHOD"] : []);
    const network = { ...node.network, interface: found.interface };
    if (found.etcd) return { ...node, network, unmodelled: [...node.unmodelled, "the pools and BGP settings in etcd"] };
    const { bgp, unlisted } = describeBgp(found, inspected);
    return {
      network: { ...network, ...describePools(found, inspected), bgp },
      unmodelled: [...node.unmodelled, ...unlisted],
    };
  },
};
