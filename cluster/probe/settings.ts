import type { V1Toleration } from "@kubernetes/client-node";
import type { PullSecrets } from "../nodes/pull-secrets";

/** Where a network departs from the usual. */
export interface Quirks {
  /**
   * The network keeps each client of a Service with one endpoint, and a client that it keeps with itself gets no answer.
   * So the probe's Services have a single endpoint, which is no client.
   */
  readonly pinsClients?: boolean;
  /** The network frees a pod's address only while the API still has the pod. */
  readonly needsGrace?: boolean;
  /** A pod's routes have a lower MTU than its interface. */
  readonly setsRouteMtu?: boolean;
  /** The network's name, if it and not kube-proxy serves Services to pods. */
  readonly servesPods?: string;
  /** The same for NodePorts, and for Services to the nodes themselves. */
  readonly servesNodes?: string | undefined;
  /** Set while a migration has pods on two plugins. */
  readonly sides?: readonly ProbedSide[] | undefined;
}

export interface ProbedSide {
  readonly ranges: readonly string[];
  readonly enforcesPolicy: boolean;
}

/** What is known of the cluster's plugin. A diagnosis goes on without any of it. */
export interface NetworkTraits {
  /** The DaemonSets that carry pods' traffic, and those that serve Services, each as `namespace/name`. */
  readonly agents: { readonly pods: readonly string[]; readonly services: readonly string[] };
  /** A CNI configuration that names one of these plugins is the plugin's own. */
  readonly cniTypes: readonly string[];
  /** Where a node publishes the address at which the others are to reach it. */
  readonly addressAnnotations: readonly string[];
  /** The prefixes of the plugin's iptables chains. */
  readonly chains: readonly string[];
  /** The UDP ports of the plugin's WireGuard devices, by device name. */
  readonly wireguardPorts: Readonly<Record<string, number>>;
  /** How nodes learn their routes to each other's pods, where that can be blocked. */
  readonly routesComeBy?: string | undefined;
}

export interface ProbeSettings extends Quirks, PullSecrets {
  readonly traits?: NetworkTraits;
  readonly namespace: string;
  /** A BusyBox image, which also runs the scripts that work on a node's own files. */
  readonly image: string;
  readonly tolerations: readonly V1Toleration[];
  /** How long a check is retried. */
  readonly timeoutSeconds: number;
}
