// The objects of a Flannel that Weft installs: its images, then the parts that Canal uses too, then its own pod and RBAC.
import { join } from "node:path";
import type { V1Container, V1PodSpec, V1PolicyRule } from "@kubernetes/client-node";
import { gte } from "semver";
import { familyOf, ipv4Pattern } from "../../cluster/cidr";
import { cniConfDir } from "../../cluster/names";
import { literal, scriptCommand } from "../../cluster/scripts";
import { etcdFolders } from "../core/kube/containers";
import {
  apiAddress,
  clusterRole,
  clusterRoleBinding,
  fieldEnv,
  hostVolume,
  type KubeObject,
  nodeDaemonSet,
  type ObjectOf,
  privilegedNamespace,
  serviceAccount,
  versionedConfigMap,
  xtablesLock,
} from "../core/kube/objects";
import { cniConf, type FlannelNetwork, netConf } from "./config-files";
import { etcdFlags } from "./etcd";
import { bridgeSysctl, conflistFile, delegatePlugins, runDir, subnetFile } from "./host";

const namespace = "kube-flannel";
const account = { namespace, name: "flannel" };
const configDir = "/etc/kube-flannel";
const apiAttempts = 15;

/** Where Flannel's images are, by the first release that is there. */
const repositories = [
  ["v0.26.4", "ghcr.io/flannel-io"],
  ["v0.21.0", "docker.io/flannel"],
  ["v0.16.0", "docker.io/flannelcni"],
] as const;
const oldestRepository = "quay.io/coreos";

/** Every repository that upstream's manifests have used. */
export const upstreamRepositories = [
  ...[...repositories.map(([, each]) => each), oldestRepository].map((each) => `${each}/flannel`),
  "docker.io/rancher/mirrored-flannelcni-flannel",
];

export function flannelImage({ version }: FlannelNetwork): string {
  const [, repository = oldestRepository] = repositories.find(([first]) => gte(version, first, { loose: true })) ?? [];
  return `${repository}/flannel:${version}`;
}

export const cniPluginInstaller: V1Container = {
  name: "install-cni-plugin",
  image: "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel1",
  // Renamed into place, because the runtime may be running the old one.
  command: ["sh", "-c", "cp /flannel /host/flannel.new && mv /host/flannel.new /host/flannel"],
  volumeMounts: [{ name: "cni-plugin", mountPath: "/host" }],
};

export const flanneldRules: V1PolicyRule[] = [
  // To learn its own node's name.
  { apiGroups: [""], resources: ["pods"], verbs: ["get"] },
  // To route to every other node's block.
  { apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"] },
  // To publish its own end of the tunnel.
  { apiGroups: [""], resources: ["nodes/status"], verbs: ["patch"] },
];

export function interfaceFlags({ interface: choice, podCidrs: [primary = "", secondary] }: FlannelNetwork): string[] {
  if (typeof choice === "string") return [`--iface=${literal(choice)}`];
  if (choice?.regex) return [`--iface-regex=${literal(choice.regex)}`];
  if (choice?.cidr) return [`--iface-regex=${literal(ipv4Pattern(choice.cidr))}`];
  if (choice?.canReach) return [`--iface-can-reach=${choice.canReach}`];
  // flanneld's own default is the default route's interface. On dual-stack it looks up an IPv6 address only if told twice.
  return ["--iface=$(NODE_IP)", ...(secondary && familyOf(primary) === 6 ? ["--public-ipv6=$(NODE_IP)"] : [])];
}

/** The pod must have the volumes `run` and `flannel-cfg`, the xtables lock and the folders for etcd. */
export function flanneld(network: FlannelNetwork): V1Container {
  return {
    name: "kube-flannel",
    image: flannelImage(network),
    command: ["/opt/bin/flanneld"],
    args: [
      ...(network.etcd ? etcdFlags(network.etcd) : ["--kube-subnet-mgr"]),
      "--ip-masq",
      ...interfaceFlags(network),
    ],
    env: [
      fieldEnv("POD_NAME", "metadata.name"),
      fieldEnv("POD_NAMESPACE", "metadata.namespace"),
      fieldEnv("NODE_IP", "status.hostIP"),
      ...(network.etcd ? [fieldEnv("NODE_NAME", "spec.nodeName")] : []),
    ],
    ...(!network.etcd && { envFrom: apiAddress }),
    // flanneld writes this file once its device and rules are in place. An earlier flanneld's is still there, so it
    // must be no older than the termination log, which the kubelet makes for each start.
    startupProbe: {
      exec: { command: ["test", "-s", subnetFile, "-a", "!", "/dev/termination-log", "-nt", subnetFile] },
      periodSeconds: 1,
      timeoutSeconds: 5,
      failureThreshold: 300,
    },
    resources: { requests: { cpu: "100m", memory: "50Mi" } },
    securityContext: { capabilities: { add: ["NET_ADMIN", "NET_RAW"] } },
    volumeMounts: [
      { name: "run", mountPath: runDir },
      { name: "flannel-cfg", mountPath: configDir },
      xtablesLock.mount,
      ...etcdFolders(network.etcd?.files).mounts,
    ],
  };
}

function initContainers(network: FlannelNetwork): V1Container[] {
  const { cniBinDir } = network;
  const conflist = [`${configDir}/cni-conf.json`, conflistFile];
  return [
    cniPluginInstaller,
    {
      name: "install-cni",
      image: flannelImage(network),
      command: scriptCommand(join(__dirname, "prepare-node.sh"), [
        "/dev/termination-log",
        String(network.etcd ? 0 : apiAttempts),
        bridgeSysctl(network),
        cniBinDir,
        ...conflist,
        ...delegatePlugins(),
      ]),
      ...(!network.etcd && { envFrom: apiAddress }),
      volumeMounts: [
        { name: "cni-plugin", mountPath: cniBinDir, readOnly: true },
        { name: "cni", mountPath: cniConfDir },
        { name: "flannel-cfg", mountPath: configDir },
      ],
    },
  ];
}

function flannelConfig(network: FlannelNetwork): ObjectOf<"ConfigMap"> {
  return versionedConfigMap(
    { namespace, name: "kube-flannel-cfg" },
    {
      ...(!network.etcd && { "net-conf.json": JSON.stringify(netConf(network), null, 2) }),
      "cni-conf.json": JSON.stringify(cniConf(network), null, 2),
    },
  );
}

export function flannelDaemonSet(network: FlannelNetwork): ObjectOf<"DaemonSet"> {
  const pod: V1PodSpec = {
    serviceAccountName: account.name,
    ...(network.etcd && { automountServiceAccountToken: false }),
    initContainers: initContainers(network),
    containers: [flanneld(network)],
    volumes: [
      hostVolume("run", runDir, "DirectoryOrCreate"),
      hostVolume("cni-plugin", network.cniBinDir, "DirectoryOrCreate"),
      hostVolume("cni", cniConfDir, "DirectoryOrCreate"),
      { name: "flannel-cfg", configMap: { name: flannelConfig(network).metadata?.name } },
      xtablesLock.volume,
      ...etcdFolders(network.etcd?.files).volumes,
    ],
  };
  return nodeDaemonSet({ namespace, name: "kube-flannel-ds" }, { app: "flannel" }, pod);
}

export function flannelObjects(network: FlannelNetwork): Record<string, KubeObject> {
  return {
    namespace: privilegedNamespace(namespace),
    account: serviceAccount(account),
    config: flannelConfig(network),
    // On etcd, flanneld makes no API requests.
    ...(!network.etcd && {
      role: clusterRole("flannel", flanneldRules),
      binding: clusterRoleBinding("flannel", "flannel", account),
    }),
  };
}
