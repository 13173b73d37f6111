import { type Json, valueAt } from "../../../cluster/json";
import type { Note } from "../draft";

function forPlugin(plugin: unknown, usesEtcd: boolean): string[] {
  return [
    "kube_network_plugin: cni",
    "  It then installs only the reference CNI plugins, and leaves the running plugin.",
    ...(usesEtcd
      ? [
          "  It also stops issuing the nodes' certificates for etcd: see docs/reference/workers.md#certificates-for-etcd.",
        ]
      : []),
    ...(plugin === "calico"
      ? [
          "kube_controller_manager_allocate_node_cidrs: false",
          "  Only if your Nodes have no podCIDR: with cni, Kubespray would start to give them one.",
        ]
      : []),
  ];
}

const skipProxy = "kubeadm_init_phases_skip_default: [addon/coredns, addon/kube-proxy]";

const forReplacement = [skipProxy, "  With cni, Kubespray would install the kube-proxy that the plugin replaces."];

const forProxy = [
  skipProxy,
  "  Not kube_proxy_remove, with which new nodes lack the modules and packages for IPVS.",
  "kube_proxy_mode: the same as weft:kubeProxy.mode, whenever you change that",
  "  It chooses the modules and packages of new nodes.",
];

/** The variables that keep Kubespray away from what this stack manages. */
export function optOutNotes(stack: Json): Note[] {
  const plugin = valueAt(stack, ["network", "plugin"]);
  const lines = [
    ...(plugin === "external" ? [] : forPlugin(plugin, stack.etcd !== undefined)),
    ...(stack.kubeProxy ? forProxy : valueAt(stack, ["network", "kubeProxyReplacement"]) ? forReplacement : []),
  ];
  const heading =
    "Kubespray's next run would undo Weft's work. After the first `pulumi up`, set in its group_vars (docs/guides/kubespray.md):";
  return lines.length > 0 ? [{ level: "warning", text: [heading, ...lines].join("\n") }] : [];
}
