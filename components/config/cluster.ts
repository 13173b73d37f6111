import type { z } from "zod";
import { apiEndpoint, localBalancerSchema } from "../api-endpoint/settings";
import { overlaps } from "../../cluster/cidr";
import { complain, section } from "./section";
import { cidr, integer, list, perFamily, setting, text } from "./values";

const ranges = setting<string[], string | readonly string[]>(perFamily(cidr));

function prefixLength(value: unknown): number {
  return integer(1, 126)(typeof value === "string" ? value.trim().replace(/^\//, "") : value);
}

export const clusterSchema = section({
  /** A kubeconfig's path or text. Default: `$KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig: setting(text).optional(),
  /** Default: the kubeconfig's current context. */
  context: setting(text).optional(),
  /** The pod range, or two for dual-stack. Default: what the cluster uses, with which it must agree. */
  podCidr: ranges.optional(),
  /** The Service range, or two for dual-stack. Default: what the cluster uses, with which it must agree. */
  serviceCidr: ranges.optional(),
  /** The prefix length of a node's block of each pod range, in the same order. Default: what the cluster uses. */
  nodePrefix: setting<number[], number | readonly number[]>(list(prefixLength)).optional(),
  /** Where nodes reach the API: `host:port`, or `local` for a balancer on every worker. Default: what the cluster says. */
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
