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

export interface ProbeSettings extends Quirks, PullSecrets {
  readonly namespace: string;
  /** A BusyBox image, which also runs the scripts that work on a node's own files. */
  readonly image: string;
  readonly tolerations: readonly V1Toleration[];
  /** How long a check is retried. */
  readonly timeoutSeconds: number;
}
