// The objects of a Canal that Weft installs: one pod with flanneld and calico-node, its ConfigMap and its RBAC.
import { join } from "node:path";
import type { V1Container, V1Volume } from "@kubernetes/client-node";
import { familyOf } from "../../cluster/cidr";
import type { Json } from "../../cluster/json";
import { scriptCommand } from "../../cluster/scripts";
import type { EtcdFiles } from "../../cluster/state/etcd";
import { calicoPlugin, conflist } from "../calico/cni";
import type { Core } from "../calico/core";
import { calicoDaemonSet, calicoNode, cniInstallers, type NodeRole } from "../calico/node";
import { rbacObjects } from "../calico/rbac";
import { etcdFolders, pathInPod } from "../core/kube/containers";
import {
  clusterRole,
  clusterRoleBinding,
  fieldEnv,
  hostVolume,
  inSystem,
  type KubeObject,
  type ObjectOf,
  versionedConfigMap,
} from "../core/kube/objects";
import { type FlannelNetwork, netConf, rangeOf } from "../flannel/config-files";
import { runDir, subnetFile } from "../flannel/host";
import { cniPluginInstaller, flanneld, flanneldRules, flannelImage } from "../flannel/objects";

export interface Canal {
  readonly core: Core;
  readonly network: FlannelNetwork;
  readonly certDir: string;
}

export const confName = "10-canal.conflist";

export function filesIn(certDir: string): EtcdFiles {
  return { ca: `${certDir}/ca_cert.crt`, cert: `${certDir}/cert.crt`, key: `${certDir}/key.pem` };
}

/** Upstream's names. A node keeps the addresses that it has given out in a folder of this name. */
export function networkNameOf({ etcd }: Core): string {
  return etcd ? "canal" : "k8s-pod-network";
}

/** Points etcd's credentials at the copies in `certDir`, which are what Canal's programs read. */
function withCopiedCredentials({ core, network, certDir }: Canal): Omit<Canal, "certDir"> {
  const etcd = network.etcd?.files ? { ...network.etcd, files: filesIn(certDir) } : network.etcd;
  return { core: { ...core, etcd }, network: { ...network, etcd } };
}

/** With etcd only Flannel's plugin knows the node's subnet. Otherwise Calico's reads it from the Node. */
function pluginOf(canal: Canal): Json {
  const { core, network } = withCopiedCredentials(canal);
  if (core.etcd) return { type: "flannel", delegate: { ...calicoPlugin(core), include_default_routes: true } };
  const ranges = network.podCidrs.map((cidr) => [{ subnet: familyOf(cidr) === 4 ? "usePodCidr" : "usePodCidrIPv6" }]);
  return { ...calicoPlugin(core), ipam: { type: "host-local", ranges } };
}

function configOf(canal: Canal): ObjectOf<"ConfigMap"> {
  return versionedConfigMap(inSystem("canal-config"), {
    ...(!canal.core.etcd && { "net-conf.json": JSON.stringify(netConf(canal.network), null, 2) }),
    "cni-conf.json": conflist(networkNameOf(canal.core), pluginOf(canal)),
  });
}

function roleOf({ core, network }: Canal): NodeRole {
  return {
    backend: "none",
    variables: { CLUSTER_TYPE: "k8s,canal", ...(!core.etcd && { USE_POD_CIDR: "true" }) },
    felix: {
      IPV6SUPPORT: String(rangeOf(network, 6) !== undefined),
      // Felix knows nothing of Flannel's headers, so it takes the pods' MTU from Flannel's own device.
      ...(network.backend !== "host-gw" && { MTUIFACEPATTERN: "^flannel[.-]" }),
    },
    birds: [],
  };
}

/** Copies the node's etcd credentials to `certDir`. The containers mount that as `etcd-0`, the name from `etcdFolders`. */
function certificateInstaller(
  image: string,
  source: EtcdFiles,
  certDir: string,
): { container: V1Container; volumes: V1Volume[] } {
  const sources = etcdFolders(source, "etcd-source");
  const container = {
    name: "install-certificates",
    image,
    command: [
      ...scriptCommand(join(__dirname, "install-certificates.sh"), ["/dev/termination-log", "/copy"]),
      ...[source.ca, source.cert, source.key].map(pathInPod),
    ],
    env: [fieldEnv("NODE_NAME", "spec.nodeName")],
    volumeMounts: [...sources.mounts, { name: "etcd-0", mountPath: "/copy" }],
  };
  return { container, volumes: [...sources.volumes, hostVolume("etcd-0", certDir, "DirectoryOrCreate")] };
}

/** A Felix that finds no device of Flannel's guesses too large an MTU, and pods keep the one that they start with. */
function afterFlannel(container: V1Container): V1Container {
  return {
    ...container,
    command: scriptCommand(join(__dirname, "after-flannel.sh"), [subnetFile, "20", "start_runit"]),
    volumeMounts: [...(container.volumeMounts ?? []), { name: "run", mountPath: runDir, readOnly: true }],
  };
}

export function canalDaemonSet(canal: Canal): ObjectOf<"DaemonSet"> {
  const { core, network } = withCopiedCredentials(canal);
  const source = canal.core.etcd?.files;
  const certificates = source && certificateInstaller(flannelImage(network), source, canal.certDir);
  const config = configOf(canal);
  return calicoDaemonSet(core, config, {
    // The CNI configuration comes last, after all that it needs.
    initContainers: [
      ...(certificates ? [certificates.container] : []),
      ...(core.etcd ? [cniPluginInstaller] : []),
      ...cniInstallers(core, confName, ["flannel"]),
    ],
    containers: [flanneld(network), afterFlannel(calicoNode(core, roleOf(canal)))],
    volumes: [
      hostVolume("run", runDir, "DirectoryOrCreate"),
      { name: "flannel-cfg", configMap: { name: config.metadata?.name } },
      ...(certificates?.volumes ?? []),
    ],
  });
}

export function canalObjects(canal: Canal): Record<string, KubeObject> {
  const { core } = canal;
  return {
    ...rbacObjects(core, false),
    ...(!core.etcd && {
      "flannel-role": clusterRole("flannel", flanneldRules),
      "flannel-binding": clusterRoleBinding("canal-flannel", "flannel", core.place),
    }),
    config: configOf(canal),
  };
}
