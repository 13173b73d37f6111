import type { V1CustomResourceDefinition } from "@kubernetes/client-node";
import type { EtcdSeed } from "../../../cluster/nodes/etcd";
import type { Path } from "../../../cluster/probe/checks";
import type { Cutover, Move } from "../../../cluster/state/change";
import type { GlobalChange } from "../../../cluster/state/global-objects";
import type { HandoverSettings } from "../config/handover";
import type { KubeObject, ObjectOf } from "../kube/objects";
import type { Arguments } from "../ssh/invocation";
import type { HostWork } from "../ssh/invocation";
import type { PodRange } from "./ranges";

/** As words. Four keys mean the same for every agent: `mode`, `handoverLabel`, `server` and `apiEndpoint`. */
export type Settings = Readonly<Record<string, string>>;

/** What must be on a machine before an agent can run there. */
export interface HostNeeds {
  readonly executables: readonly string[];
  /** Each kernel module, with a path that exists once it is loaded or built in. */
  readonly modules: Readonly<Record<string, string>>;
}

/** What an agent leaves on a machine. A node that leaves the cluster is cleared of these, and of nothing else. */
export interface HostArtifacts {
  /** Files and folders. */
  readonly paths?: readonly string[];
  readonly links?: readonly string[];
  /** Ranges that hold its routes and addresses. */
  readonly routes?: readonly string[];
  /** How the names of its iptables chains begin. */
  readonly chains?: readonly string[];
  /** How the comments of its rules in other chains begin. */
  readonly comments?: readonly string[];
  /** How the names of its ipsets begin. */
  readonly ipsets?: readonly string[];
  /** Its nftables tables, each as `family name`. */
  readonly tables?: readonly string[];
}

/** What an agent keeps in etcd. */
export interface EtcdUse {
  /** What must be there before it first starts: a key that a node writes, or work for a host. */
  readonly seed?: EtcdSeed | (() => HostWork | undefined);
  /** Unset if it releases a deleted Node's addresses by itself. */
  readonly leases?: {
    readonly prefix: string;
    /** A text that only the lease of the node with this address holds. */
    readonly text: (address: string) => string;
  };
}

/** Objects of an agent that change on the whole cluster at once. */
export interface AgentGlobalChange extends GlobalChange {
  /** The setting behind them. */
  readonly path: string;
  /** Before the rollout, after its last wave, or only once it has passed no node by. */
  readonly stage: "before" | "after" | "afterAll";
  /** What people will notice of a change. */
  readonly effect?: string | undefined;
}

/** A path that a change is known to close. */
export interface Loss {
  readonly path: Path;
  /** As it reads after "This change". */
  readonly words: string;
}

/** Something that runs on every node, described as data. Nothing outside an agent's folder knows more of it than this. */
export interface Agent {
  readonly name: string;
  /** The stack's section for it. */
  readonly section: string;
  /** The settings behind the DaemonSet. The cluster keeps them, so that a later run can say what changes. */
  readonly settings: Settings;
  /** The settings on which all nodes must agree at every moment, each with its path in the stack and the reason. */
  readonly immutable?: Readonly<Record<string, { readonly path: string; readonly because: string }>>;
  /** What people will notice of a change from these settings, beyond a restart. */
  readonly effects?: (from: Settings) => string[];
  /** The paths that a change from these settings closes. */
  readonly losses?: (from: Settings) => Loss[];
  readonly daemonSet: ObjectOf<"DaemonSet">;
  /** What the DaemonSet needs, by a name that never changes: it is part of the resource's name. */
  readonly objects: Readonly<Record<string, KubeObject>>;
  /** The template is one that someone else wrote, and must be applied exactly as it is. */
  readonly adopted?: boolean;
  /** It began as someone else's, and so may be serving though no node has passed a gate with it. */
  readonly inherited?: true;
  /** The API paths of objects that came with an adopted agent, which Weft never writes. They go when it is uninstalled. */
  readonly originals?: readonly string[];
  /** In words, unless it runs on every node. */
  readonly where?: string;
  /** Why it carries no traffic now, if it has before. A change then restarts all its pods at once. */
  readonly idleBecause?: string | undefined;
  /** The stack wants it off every node. */
  readonly removed?: true;
  readonly handover?: HandoverSettings | undefined;
  readonly cutover?: Cutover | undefined;
  readonly globals?: readonly AgentGlobalChange[];
  /** Its CRDs. One that the stack has not supplied never takes the place of someone else's. */
  readonly definitions?: readonly { readonly definition: V1CustomResourceDefinition; readonly supplied: boolean }[];
  /** Where it gives nodes their addresses from, if not from their Nodes' blocks. Empty if nodes get no blocks at all. */
  readonly ranges?: readonly PodRange[] | undefined;
  /** A new Service works only if its new pod does. What other agents write outlives them, and passes the probe. */
  readonly provenByTraffic?: true;
  readonly failureInLog?: Move["failureInLog"];
  readonly modeChange?: Pick<Move, "check" | "clear">;
  /** The files that it installs on a node, which a rollback restores. */
  readonly hostFiles?: readonly string[];
  /** Its tunnel devices that would keep their MTU until a reboot. A rollout raises it for them. */
  readonly tunnelDevices?: readonly string[];
  /** For an agent that kubeadm installs too: `enabled` until it has been told not to. */
  readonly kubeadmAddon?: "enabled" | "settled";
  readonly hostNeeds?: HostNeeds;
  readonly hostArtifacts?: HostArtifacts;
  /** How the keys begin that it writes on Nodes, and that go when it is uninstalled. */
  readonly nodeAnnotations?: readonly string[];
  readonly etcd?: EtcdUse | undefined;
  /** What the network between the nodes must let through, in words. */
  readonly transport?: string;
}

/** As clean-up.sh takes them. */
export function artifactArguments(traces: readonly HostArtifacts[]): Arguments {
  return {
    path: traces.flatMap(({ paths = [] }) => paths),
    link: traces.flatMap(({ links = [] }) => links),
    routes: traces.flatMap(({ routes = [] }) => routes),
    chain: traces.flatMap(({ chains = [] }) => chains),
    comment: traces.flatMap(({ comments = [] }) => comments),
    ipset: traces.flatMap(({ ipsets = [] }) => ipsets),
    table: traces.flatMap(({ tables = [] }) => tables),
  };
}
