import { endpointAt } from "../../../cluster/endpoint";
import { keyword } from "../draft";
import { connection } from "./logins";
import type { InventoryReader } from "./reader";

/** Claims the client URLs of the hosts with this role. */
export function draftMembers(reader: InventoryReader, role: string, scheme: string, port: number): void {
  const members = reader.machines.filter(({ roles }) => roles.includes(role));
  const urls = members.map((member) => {
    const address = reader.of(member, ["access_ip", "ip", ...connection.address], "etcd");
    return `${scheme}://${endpointAt(typeof address?.value === "string" ? address.value : member.name, port)}`;
  });
  if (members[0]) reader.draft.claim("etcd.endpoints", { value: urls, source: `${members[0].where} (${role})` });
  else reader.draft.note("lost", undefined, `No host has the role ${role}. Set weft:etcd.endpoints.`, "etcd");
}

export function draftEtcd(reader: InventoryReader): void {
  const { draft } = reader;
  if (reader.isSet("etcd_access_addresses")) reader.copy("etcd.endpoints", "etcd_access_addresses");
  else draftMembers(reader, "etcd", "https", 2379);

  const byKubeadm =
    keyword(reader.clusterWide("etcd", "etcd_deployment_type"))?.value === "kubeadm" ||
    reader.isOn("etcd", "etcd_kubeadm_enabled");
  const folder = reader.clusterWide("etcd", byKubeadm ? "kube_cert_dir" : "etcd_cert_dir");
  const files = byKubeadm
    ? { caCert: "etcd/ca.crt", caKey: "etcd/ca.key" }
    : { caCert: "ca.pem", clientCert: "node-{node}.pem", clientKey: "node-{node}-key.pem" };
  for (const [key, file] of Object.entries(files)) {
    draft.claim(["etcd", key], folder, (path) => `${String(path)}/${file}`);
  }
  const renamed = draft.claims.find(({ path }) => path[0] === "hosts" && path[2] === "nodeName");
  if (renamed && !byKubeadm) {
    const text =
      "Kubespray names etcd's certificates by host, and {node} is the Node's name. Check weft:etcd.clientCert.";
    draft.note("warning", renamed.source, text, "etcd");
  }
}
