import type { z } from "zod";
import { interfaceSchema } from "../core/config/interface";
import { named, section } from "../core/config/section";
import { type NodeChoice, nodeChoice, type NodeChoiceArgs } from "../core/config/selector";
import { absolutePath, address, choice, cidr, integer, Invalid, setting, text, yesOrNo } from "../core/config/values";
import { defaultCniBinDir } from "../core/kube/objects";
import { handoverSchema } from "../core/config/handover";
import { felix, type Felix, type FelixArgs } from "./felix";
import { supportedVersion } from "./versions";

const encapsulation = choice("vxlan", "vxlan-cross-subnet", "ipip", "ipip-cross-subnet", "none");
export type Encapsulation = ReturnType<typeof encapsulation>;

const nodes = setting<NodeChoice, NodeChoiceArgs>(nodeChoice);
const asNumber = setting(integer(1, 2 ** 32 - 1));

function source(value: unknown): string {
  const place = text(value);
  if (!/^[a-z]+:\/\//i.test(place) || /^(https:\/\/|http:\/\/(localhost|127\.0\.0\.1|\[::1\])[:/])/i.test(place)) {
    return place;
  }
  throw new Invalid("Anyone on the way could change what this URL serves.", "Use https, or the path of a file.");
}

function ipv4(value: unknown): string {
  if (!address(value).includes(":")) return address(value);
  throw new Invalid("It has the form of an IPv4 address.", "Write it like 244.0.0.1.");
}

const poolShape = {
  /** How packets get between nodes. All but `vxlan` and `vxlan-cross-subnet` use BGP. Default: `vxlan`. */
  encapsulation: setting(encapsulation).optional(),
  /** Whether traffic that leaves the pools takes its node's address. Default: yes, except for public IPv6. */
  natOutgoing: setting(yesOrNo).optional(),
};

const poolSchema = section({
  /** The pool's range. */
  cidr: setting(cidr),
  ...poolShape,
  /** The prefix length of the blocks that nodes take. It cannot change. Default: `26`; for IPv6, `122`. */
  blockSize: setting(integer(20, 128)).optional(),
  /** The nodes whose pods draw on it, as a label selector. Default: all. */
  nodes: nodes.optional(),
  /** The pool gives no more addresses. Pods keep those that they have. Default: `false`. */
  disabled: setting(yesOrNo).optional(),
});

const peerSchema = section({
  /** The router's address. */
  address: setting(address),
  /** The router's port. Default: `179`. */
  port: setting(integer(1, 65535)).optional(),
  /** The router's AS number. */
  asNumber,
  /** The nodes that peer with it, as a label selector. Default: all. */
  nodes: nodes.optional(),
});

const bgpSchema = section({
  /** The nodes' own AS number. Default: `64512`. */
  asNumber: asNumber.optional(),
  /** Whether every node peers with every other. Default: yes, unless there are route reflectors. */
  mesh: setting(yesOrNo).optional(),
  /** Routers outside the cluster, by name. */
  peers: named(peerSchema, "{rack1: {address: 10.0.0.1, asNumber: 64513}}").optional(),
  /** The nodes that pass routes on to all others, by name or by a selector. */
  routeReflectors: nodes.optional(),
  /** The route reflectors' cluster ID. Default: `244.0.0.1`. */
  clusterId: setting(ipv4).default("244.0.0.1"),
});

/** The settings that Calico and Canal have in common. */
export const coreShape = {
  /**
   * Calico's, from `v3.24.0` to `v3.33.x`. See docs/plugins/calico.md#versions. Default: what runs; at first, the newest up to
   * `v3.32.1` that is tested with the cluster.
   */
  version: setting(supportedVersion).optional(),
  /** Where it keeps its data. `etcd` needs `weft:etcd`. See docs/reference/workers.md#certificates-for-etcd. Default: `kubernetes`. */
  datastore: setting(choice("kubernetes", "etcd")).default("kubernetes"),
  /** The MTU of a pod's interface. Default: as adopted, or the interface's less the tunnel's headers. */
  mtu: setting(integer(576, 65000)).optional(),
  /**
   * The interface for traffic between nodes: its name, or one rule. Default: as adopted, or the one with the Node's
   * address.
   */
  interface: interfaceSchema.optional(),
  /** Where the container runtime looks for CNI plugins. Default: `/opt/cni/bin`. */
  cniBinDir: setting(absolutePath).default(defaultCniBinDir),
  /**
   * Any setting of Felix, named as in a FelixConfiguration or as its variable. See docs/plugins/calico.md#felix. Default: as
   * adopted.
   */
  felix: setting<Felix, FelixArgs>(felix).optional(),
  /** Typha spares the API server a watch from every node. Default: what runs; at first, none. */
  typha: section({
    /** How many of its pods run. */
    replicas: setting(integer(0, 100)),
  }).optional(),
  /**
   * A file or an https URL with upstream's CRDs. See docs/plugins/calico.md#crds. Default: CRDs without a schema, for the kinds
   * that the cluster lacks.
   */
  crds: setting(source).optional(),
  /** Takes over, one node at a time, from the systemd unit that runs it today. See docs/plugins/calico.md#taking-over-from-systemd. */
  handover: handoverSchema.optional(),
};

export type CoreSettings = z.output<z.ZodObject<typeof coreShape>>;

/**
 * For pools and BGP the defaults are those of a new object. One that exists keeps each field that the stack leaves out.
 * See docs/plugins/calico.md.
 */
export const calicoShape = {
  ...coreShape,
  ...poolShape,
  /** The prefix length of the IPv4 blocks that nodes take. It cannot change. Default: `26`. */
  blockSize: setting(integer(20, 32)).optional(),
  /**
   * By name. `encapsulation`, `natOutgoing` and `blockSize` beside this are their defaults. Default: one for each pod
   * range.
   */
  pools: named(poolSchema, "{blue: {cidr: 10.244.0.0/17}}").optional(),
  /** How the nodes exchange routes. See docs/plugins/calico.md#bgp. */
  bgp: bgpSchema.optional(),
};

export const calicoSchema = section(calicoShape);

export type CalicoSettings = z.output<typeof calicoSchema>;
export type PoolSettings = z.output<typeof poolSchema> & { name: string };
export type BgpSettings = z.output<typeof bgpSchema>;
