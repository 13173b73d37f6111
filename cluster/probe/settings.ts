import type { V1Toleration } from "@kubernetes/client-node";

export interface ProbeSettings {
  readonly namespace: string;
  /** A busybox. It also runs the scripts that work on a node's own files. */
  readonly image: string;
  readonly tolerations: readonly V1Toleration[];
  /** How long a check is retried. */
  readonly timeoutSeconds: number;
}

/** How long to wait for what is slower on a network that is new than on one that works. */
export interface Patience {
  readonly startSeconds: number;
  readonly dnsSeconds: number;
}
