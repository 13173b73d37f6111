import type { z } from "zod";
import { apiEndpoint, localBalancerSchema } from "./api-endpoint";
import { overlaps } from "../../../cluster/cidr";
import type { Credential } from "./credentials";
import { complain, section } from "./section";
import { cidr, integer, list, perFamily, setting, text } from "./values";

const ranges = setting<string[], string | readonly string[]>(perFamily(cidr));

function prefixLength(value: unknown): number {
  return integer(1, 126)(typeof value === "string" ? value.trim().replace(/^\//, "") : value);
}

export const clusterSchema = section({
  /**
   * A path, or the file's text as a secret. Prefer `$KUBECONFIG` where several people or a pipeline run the stack: it
   * stays out of state, and this does not. Default: `$KUBECONFIG`, then `~/.kube/config`.
   */
  kubeconfig: setting<string, Credential>(text).optional(),
  /** The kubeconfig's context to use. Default: the current one. */
  context: setting(text).optional(),
  /** The pod range, or one of each IP version. Default: the cluster's. */
  podCidr: ranges.optional(),
  /** The Service range, or one of each IP version. Default: the cluster's. */
  serviceCidr: ranges.optional(),
  /** The prefix length of a node's block of each pod range, in the same order. Default: the cluster's. */
  nodePrefix: setting<number[], number | readonly number[]>(list(prefixLength)).optional(),
  /**
   * Where nodes reach the API: `host:port`, or `local` for a balancer on every worker. See docs/reference/workers.md#the-api-endpoint.
   * Default: the cluster's.
   */
  apiEndpoint: setting(apiEndpoint).optional(),
  /** The balancer of `apiEndpoint: local`. */
  localBalancer: localBalancerSchema.prefault({}),
}).superRefine(({ podCidr = [], serviceCidr = [] }, context) => {
  for (const pods of podCidr) {
    const services = serviceCidr.find((range) => overlaps(range, pods));
    if (services) {
      complain(
        context,
        ["podCidr"],
        `It overlaps the Service range, ${services}.`,
        "Give pods and Services separate ranges.",
      );
    }
  }
});

export type ClusterArgs = z.input<typeof clusterSchema>;
export type ClusterSettings = z.output<typeof clusterSchema>;
