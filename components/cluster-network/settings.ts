import type { z } from "zod";
import { agentsSchema } from "../core/config/agents";
import { clusterSchema } from "../core/config/cluster";
import { etcdSchema } from "../core/config/etcd";
import { hostsSchema } from "../core/config/hosts";
import { imagesSchema } from "../core/config/images";
import { joinSchema } from "../core/config/join";
import { rolloutSchema } from "../core/config/rollout";
import { section } from "../core/config/section";
import { sshSchema } from "../core/config/ssh";
import { kubeProxySchema } from "../kube-proxy/settings";
import { migrationSchema } from "./migration/settings";
import { networkSchema } from "./network-schema";

/** Every setting of a stack. Each key is a `weft:` key of the stack file, and an argument of `ClusterNetwork`. */
export const stackSchema = section({
  /**
   * How to reach the cluster, and the ranges that it is expected to use.
   *
   * The ranges belong to the control plane. Setting them changes nothing there: Weft checks that they agree, and uses
   * them where the cluster does not show its own.
   */
  cluster: clusterSchema.prefault({}),
  /** The pod network. The settings of its plugin stand beside `plugin`. */
  network: networkSchema,
  /** Moves the cluster to another plugin, node by node. See docs/guides/migration.md. */
  migration: migrationSchema.optional(),
  /** Without this section Weft leaves kube-proxy alone. See docs/plugins/kube-proxy.md. */
  kubeProxy: kubeProxySchema.optional(),
  /** What each agent's pods get beyond their own, by the agent's name. See docs/reference/settings.md#the-agents-pods. */
  agents: agentsSchema.prefault({}),
  /** For a plugin that keeps its data in etcd. Paths here are on the hosts. See docs/reference/workers.md#certificates-for-etcd. */
  etcd: etcdSchema.optional(),
  /**
   * The machines, by name. Weft joins the workers among them that the cluster lacks. Only hosts that it should work on
   * need a line. See docs/reference/workers.md.
   */
  hosts: hostsSchema.prefault({}),
  /** How to log in to a host that must be joined or reset. */
  ssh: sshSchema.prefault({}),
  /** How to join or reset a host. Changing these does nothing to one that has joined. */
  join: joinSchema.prefault({}),
  /** How a change reaches the nodes, and what each must show before the next. See docs/reference/rollouts.md. */
  rollout: rolloutSchema.prefault({}),
  /** Where images are pulled from, and with which logins. See docs/reference/settings.md#images-and-mirrors. */
  images: imagesSchema.prefault({}),
});

export type ClusterNetworkArgs = z.input<typeof stackSchema>;
export type StackSettings = z.output<typeof stackSchema>;
