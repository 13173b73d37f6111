// The parts of the pod that runs on every node.
import type { V1Container, V1EnvVar, V1PodSpec, V1Probe, V1Volume } from "@kubernetes/client-node";
import { cniConfDir } from "../../cluster/names";
import type { EtcdAccess } from "../../cluster/state/etcd";
import { etcdFolders, pathInPod } from "../core/kube/containers";
import {
  apiAddress,
  fieldEnv,
  hostVolume,
  nodeDaemonSet,
  type ObjectOf,
  plainEnv,
  xtablesLock,
} from "../core/kube/objects";
import type { Core } from "./core";
import type { Felix } from "./felix";
import { asRoot, combined, imageOf, isCombined, pluginsImage, pluginStaging, upstreamImage } from "./programs";
import { cniAccount, typhaName } from "./rbac";

/** What differs between Calico's node and Canal's. */
export interface NodeRole {
  readonly backend: "bird" | "vxlan" | "none";
  readonly variables: Readonly<Record<string, string>>;
  readonly felix: Felix;
  /** BIRD's daemons that must be up, as `calico-node` names them. */
  readonly birds: readonly string[];
}

const nodeName = "spec.nodeName";
const privileged = { privileged: true };
const runDir = "/var/run/calico";

export function datastoreVariables(etcd: EtcdAccess | undefined): V1EnvVar[] {
  if (!etcd) return plainEnv({ DATASTORE_TYPE: "kubernetes" });
  const files = etcd.files && { CA_CERT: etcd.files.ca, CERT: etcd.files.cert, KEY: etcd.files.key };
  return [
    fieldEnv("NODE_NAME", nodeName),
    ...plainEnv({ DATASTORE_TYPE: "etcdv3", ETCD_ENDPOINTS: etcd.endpoints.join(",") }),
    ...Object.entries(files ?? {}).map(([name, path]) => ({ name: `ETCD_${name}_FILE`, value: pathInPod(path) })),
  ];
}

function stagingFor({ version }: Core): ReturnType<typeof pluginStaging> | undefined {
  return isCombined(version) ? pluginStaging(upstreamImage(pluginsImage, version)) : undefined;
}

/** The installer renames each program into place, and writes the configuration after them. */
export function cniInstallers(core: Core, confName: string, skipped: readonly string[]): V1Container[] {
  const staging = stagingFor(core);
  const installer = {
    name: "install-cni",
    image: imageOf("cni", core.version),
    command: staging ? combined.install : ["/opt/cni/bin/install"],
    envFrom: apiAddress,
    env: [
      fieldEnv("KUBERNETES_NODE_NAME", nodeName),
      ...plainEnv({
        CNI_CONF_NAME: confName,
        CNI_NETWORK_CONFIG_FILE: "/config/cni-conf.json",
        CALICO_CNI_SERVICE_ACCOUNT: cniAccount,
        SKIP_CNI_BINARIES: skipped.join(","),
        SLEEP: false,
      }),
    ],
    securityContext: { ...privileged, ...(staging && asRoot) },
    volumeMounts: [
      { name: "cni-plugin", mountPath: "/host/opt/cni/bin" },
      { name: "cni", mountPath: `/host${cniConfDir}` },
      { name: "config", mountPath: "/config" },
      ...(staging ? [staging.mount] : []),
    ],
  };
  return staging ? [staging.container, installer] : [installer];
}

/** True for `bpfEnabled: false` too: Felix needs the BPF file system to clean up what it has left in the kernel. */
function needsBpfState({ felix }: Core): boolean {
  return felix.BPFENABLED !== undefined;
}

/** An HTTP probe does for Felix's health report. Only Calico's own program can check BIRD. */
function probes({ felix, version }: Core, { birds }: NodeRole): Partial<V1Container> {
  const host = ["0.0.0.0", "::", "none", undefined].includes(felix.HEALTHHOST) ? "localhost" : felix.HEALTHHOST;
  const report = (path: string): V1Probe => ({ httpGet: { host, port: Number(felix.HEALTHPORT ?? 9099), path } });
  const [program, dashes] = isCombined(version) ? [combined.node("health"), "--"] : [["/bin/calico-node"], "-"];
  const withBird = (check: string, path: string): V1Probe =>
    birds.length === 0
      ? report(path)
      : { exec: { command: [...program, ...["felix", ...birds].map((name) => `${dashes}${name}-${check}`)] } };
  return {
    startupProbe: { ...report("/readiness"), periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 900 },
    readinessProbe: { ...withBird("ready", "/readiness"), periodSeconds: 5, timeoutSeconds: 10 },
    livenessProbe: { ...withBird("live", "/liveness"), periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6 },
  };
}

/**
 * calico-node gets no `preStop` hook. Upstream's would mark the node's network unavailable at every restart, and for good if an old
 * service, which cannot write to the Node, takes over again.
 */
export function calicoNode(core: Core, role: NodeRole): V1Container {
  const { etcd, typhaReplicas } = core;
  const felix = {
    HEALTHENABLED: "true",
    DEFAULTENDPOINTTOHOSTACTION: "ACCEPT",
    ...(typhaReplicas > 0 && { TYPHAK8SSERVICENAME: typhaName }),
    ...role.felix,
    ...core.felix,
  };
  return {
    name: "calico-node",
    image: imageOf("node", core.version),
    envFrom: apiAddress,
    env: [
      ...datastoreVariables(etcd),
      // In etcd a node keeps the name that is stored on it, which an earlier Calico may have chosen.
      fieldEnv(etcd ? "CALICO_K8S_NODE_REF" : "NODENAME", nodeName),
      ...plainEnv({
        WAIT_FOR_DATASTORE: true,
        NO_DEFAULT_POOLS: true,
        CALICO_NETWORKING_BACKEND: role.backend,
        CALICO_CNI_SERVICE_ACCOUNT: cniAccount,
        CALICO_DISABLE_FILE_LOGGING: true,
        ...role.variables,
        ...Object.fromEntries(Object.entries(felix).map(([name, value]) => [`FELIX_${name}`, value])),
      }),
    ],
    ...probes(core, role),
    resources: { requests: { cpu: "250m" } },
    securityContext: privileged,
    volumeMounts: [
      // calico-node renews the CNI plugin's token there.
      { name: "cni", mountPath: `/host${cniConfDir}` },
      { name: "modules", mountPath: "/lib/modules", readOnly: true },
      { name: "calico-run", mountPath: runDir },
      { name: "calico-state", mountPath: "/var/lib/calico" },
      { name: "policy-sync", mountPath: "/var/run/nodeagent" },
      ...(needsBpfState(core) ? [{ name: "sys-fs", mountPath: "/sys/fs/bpf", subPath: "bpf" }] : []),
      xtablesLock.mount,
      ...etcdFolders(etcd?.files).mounts,
    ],
  };
}

/** The eBPF data plane keeps its maps on file systems that must outlive the pod. */
function bpfParts(core: Core): { initContainers: V1Container[]; volumes: V1Volume[] } {
  if (!needsBpfState(core)) return { initContainers: [], volumes: [] };
  const container = {
    name: "mount-bpffs",
    image: imageOf("node", core.version),
    command: isCombined(core.version) ? combined.node("init") : ["calico-node", "-init"],
    securityContext: privileged,
    volumeMounts: [
      { name: "sys-fs", mountPath: "/sys/fs", mountPropagation: "Bidirectional" },
      { name: "calico-run", mountPath: runDir, mountPropagation: "Bidirectional" },
      { name: "proc", mountPath: "/nodeproc", readOnly: true },
    ],
  };
  const volumes = Object.entries({ "sys-fs": "/sys/fs", proc: "/proc" }).map(([name, path]) => ({
    name,
    hostPath: { path },
  }));
  return { initContainers: [container], volumes };
}

export function calicoDaemonSet(
  core: Core,
  config: ObjectOf<"ConfigMap">,
  { initContainers, containers, volumes }: Required<Pick<V1PodSpec, "initContainers" | "containers" | "volumes">>,
): ObjectOf<"DaemonSet"> {
  const [bpf, staging] = [bpfParts(core), stagingFor(core)];
  const pod: V1PodSpec = {
    serviceAccountName: core.place.name,
    terminationGracePeriodSeconds: 5,
    initContainers: [...initContainers, ...bpf.initContainers],
    containers,
    volumes: [
      { name: "config", configMap: { name: config.metadata?.name } },
      hostVolume("cni-plugin", core.cniBinDir, "DirectoryOrCreate"),
      hostVolume("cni", cniConfDir, "DirectoryOrCreate"),
      { name: "modules", hostPath: { path: "/lib/modules" } },
      hostVolume("calico-run", runDir, "DirectoryOrCreate"),
      hostVolume("calico-state", "/var/lib/calico", "DirectoryOrCreate"),
      hostVolume("policy-sync", "/var/run/nodeagent", "DirectoryOrCreate"),
      xtablesLock.volume,
      ...(staging ? [staging.volume] : []),
      ...bpf.volumes,
      ...volumes,
    ],
  };
  return nodeDaemonSet(core.place, { "k8s-app": core.place.name }, pod);
}
