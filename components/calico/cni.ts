// The CNI configuration, and the files that come with it. The installer fills in the words between double underscores.
import { cniConfDir } from "../../cluster/names";
import { type EtcdAccess, filesOn } from "../../cluster/state/etcd";
import type { Json } from "../../cluster/json";
import type { HostArtifacts } from "../core/plan/agent";
import type { Core } from "./core";

const kubeconfigIn = (confDir: string): string => `${confDir}/calico-kubeconfig`;
const nodeName = "__KUBERNETES_NODE_NAME__";

function datastoreFields(etcd: EtcdAccess | undefined): Json {
  if (!etcd) return { datastore_type: "kubernetes", nodename: nodeName };
  const files = etcd.files && filesOn(nodeName, etcd.files);
  return {
    datastore_type: "etcdv3",
    etcd_endpoints: etcd.endpoints.join(","),
    ...(files && { etcd_ca_cert_file: files.ca, etcd_cert_file: files.cert, etcd_key_file: files.key }),
  };
}

/** Without an MTU the plugin takes the one that Felix has worked out. */
export function calicoPlugin({ etcd, mtu }: Core, confDir = cniConfDir): Json {
  return {
    type: "calico",
    ...datastoreFields(etcd),
    mtu,
    log_file_path: "/var/log/calico/cni/cni.log",
    policy: { type: "k8s" },
    kubernetes: { kubeconfig: kubeconfigIn(confDir) },
  };
}

export function conflist(name: string, plugin: Json): string {
  const portmap = { type: "portmap", snat: true, capabilities: { portMappings: true } };
  return JSON.stringify({ name, cniVersion: "0.3.1", plugins: [plugin, portmap] }, null, 2);
}

function ownFiles({ cniBinDir }: Core, confName: string): string[] {
  return [`${cniConfDir}/${confName}`, kubeconfigIn(cniConfDir), `${cniBinDir}/calico`, `${cniBinDir}/calico-ipam`];
}

/** All that the installer writes or removes. */
export function touchedFiles(core: Core, confName: string): string[] {
  const reference = ["host-local", "portmap", "loopback", "tuning", "bandwidth", "install"].map(
    (name) => `${core.cniBinDir}/${name}`,
  );
  const removed = ["10-calico.conflist", ...["ca", "cert", "key"].map((name) => `calico-tls/etcd-${name}`)];
  return [...new Set([...ownFiles(core, confName), ...reference, ...removed.map((name) => `${cniConfDir}/${name}`)])];
}

export function calicoArtifacts(
  core: Core,
  confName: string,
): Required<Pick<HostArtifacts, "paths" | "links" | "chains" | "comments" | "ipsets" | "tables">> {
  return {
    paths: [...ownFiles(core, confName), "/var/lib/calico", "/var/run/calico", "/var/log/calico"],
    links: ["vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali"],
    chains: ["cali-"],
    comments: ["cali:"],
    ipsets: ["cali"],
    tables: ["ip calico", "ip6 calico", "arp calico-arp"],
  };
}
