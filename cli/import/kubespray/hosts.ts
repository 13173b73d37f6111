import { count, listOf } from "../../../cluster/wording";
import { derived, type Found, keyword } from "../draft";
import { claimLabelsAndTaints } from "../host-settings";
import { byDefault } from "./defaults";
import { connection } from "./logins";
import type { Machine, InventoryReader } from "./reader";

const sockets = new Map([
  ["containerd", "unix:///var/run/containerd/containerd.sock"],
  ["crio", "unix:///var/run/crio/crio.sock"],
  ["docker", "unix:///var/run/cri-dockerd.sock"],
]);

/** Kubespray keeps workloads off a route reflector that is not also in `kube_node`. */
function taintsOf(machine: Machine, reader: InventoryReader): Found | undefined {
  const { groups, where } = machine;
  const given = reader.of(machine, ["node_taints"]);
  if (!groups.has("calico_rr") || groups.has("kube_node") || groups.has("kube_control_plane")) return given;
  const taints = new Set([given?.value ?? [], "node-role.kubernetes.io/calico-rr:NoSchedule"].flat());
  return { value: [...taints], source: given?.source ?? `${where} (calico_rr)` };
}

function draftNode(machine: Machine, families: readonly number[], reader: InventoryReader): void {
  const { draft } = reader;
  const { name } = machine;
  const nodeName = reader.of(machine, ["kube_override_hostname"]);
  if (nodeName?.value !== name) draft.claim(["hosts", name, "nodeName"], nodeName);
  const addresses = families.flatMap((family) => reader.of(machine, [family === 4 ? "ip" : "ip6"]) ?? []);
  draft.claim(["hosts", name, "nodeIp"], addresses[0], (one) =>
    addresses.length > 1 ? addresses.map(({ value }) => value) : one,
  );
  claimLabelsAndTaints(draft, name, reader.of(machine, ["node_labels"]), taintsOf(machine, reader));
}

function draftJoin(reader: InventoryReader): void {
  const claim = (key: string, read: (machine: Machine) => Found | undefined): void => {
    const given = (found: Found | undefined): Found | undefined =>
      found?.value === undefined || found.source === byDefault ? undefined : found;
    reader.draft.claimForHosts(["join", key], new Map(reader.nodes.map((node) => [node.name, given(read(node))])));
  };
  claim("binDir", (node) => reader.of(node, ["bin_dir"]));
  claim("certDir", (node) => reader.of(node, ["kube_cert_dir"]));
  // Before 1.24 the kubelet spoke to Docker itself.
  const socketOf = (runtime: unknown): string | undefined =>
    runtime === "docker" && reader.kubernetesMinor < 24 ? undefined : sockets.get(String(runtime));
  claim(
    "criSocket",
    (node) => reader.of(node, ["cri_socket"]) ?? derived(keyword(reader.of(node, ["container_manager"])), socketOf),
  );
}

/** @param families The IP versions that the cluster uses. */
export function draftHosts(reader: InventoryReader, families: readonly number[]): void {
  const { draft, machines, all } = reader;
  const nodes = new Set(reader.nodes);
  for (const machine of machines) {
    const { name, roles, where } = machine;
    draft.claim(["hosts", name, "address"], reader.of(machine, connection.address));
    draft.claim(["hosts", name, "roles"], { value: roles, source: `${where} (${name})` });
    if (nodes.has(machine)) draftNode(machine, families, reader);
  }
  draftJoin(reader);

  const others = all.filter(
    ({ name, roles, groups }) => roles.length === 0 && name !== "bastion" && !groups.has("bastion"),
  );
  if (others.length > 0) {
    const names = listOf(others.map(({ name }) => name));
    draft.note("info", undefined, `Left out: ${count(others.length, "host")} with no role in the cluster (${names}).`);
  }
}
