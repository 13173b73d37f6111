import type { Host, Inventory } from "../ansible/inventory";

/** Each group that Kubespray fills when it starts, and from which. examples/kubespray-groups.yml has the same. */
const implied = {
  kube_control_plane: ["kube-master"],
  kube_node: ["kube-node"],
  calico_rr: ["calico-rr"],
  k8s_cluster: ["kube_control_plane", "kube_node", "calico_rr"],
};

/** An implied group's `group_vars` apply even if the inventory lacks the group. Returns the groups that gained a host. */
export function addImpliedGroups(inventory: Inventory): string[] {
  const grown = new Set<string>();
  for (const [name, sources] of Object.entries(implied)) {
    for (const host of inventory.hostsIn(...sources)) {
      if (!inventory.groupsOf(host).has(name)) grown.add(name);
      inventory.group(name, host.where).declared = true;
      host.parents.add(name);
    }
  }
  return [...grown];
}

const groupsByRole = {
  "control-plane": ["kube_control_plane", ...implied.kube_control_plane],
  etcd: ["etcd"],
  worker: ["kube_node", ...implied.kube_node, "calico_rr", ...implied.calico_rr],
};

export function rolesOf(inventory: Inventory, host: Host): string[] {
  const groups = inventory.groupsOf(host);
  return Object.entries(groupsByRole).flatMap(([role, names]) => (names.some((name) => groups.has(name)) ? role : []));
}
