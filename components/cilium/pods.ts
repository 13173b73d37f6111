// The agent's DaemonSet and the operator's Deployment. Names and labels are upstream's, which its tools look for.
import { join } from "node:path";
import type { V1Container, V1HTTPGetAction, V1Probe, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { splitEndpoint } from "../../cluster/endpoint";
import { cniConfDir } from "../../cluster/names";
import { scriptCommand } from "../../cluster/scripts";
import { contentHash } from "../core/kube/encoding";
import {
  apiAddress,
  fieldEnv,
  hostDeployment,
  hostVolume,
  inSystem,
  nodeDaemonSet,
  type ObjectOf,
  plainEnv,
  xtablesLock,
} from "../core/kube/objects";
import { type Cilium, configDir, configOf, hubbleTlsDir, loopbackOf, ports } from "./config";
import { bpfRoot, cgroupRoot, conflistFile, delegatePlugins, runDir, sysctlDir, sysctlFile } from "./host";
import { lineOf } from "./versions";

export const agentName = "cilium";
export const operatorName = "cilium-operator";
export const configName = "cilium-config";
/** An adopted operator's configuration, once the stack has changed it. */
export const operatorConfigName = "weft-cilium-operator";
export const agentLabels = { "k8s-app": agentName };

const agentImage = ({ version }: Cilium): string => `quay.io/cilium/cilium:${version}`;
const partOfCilium = (name: string): Record<string, string> => ({
  "app.kubernetes.io/name": name,
  "app.kubernetes.io/part-of": "cilium",
});

/** Lets a container that is not privileged work on the host under SELinux. */
const seLinuxOptions = { type: "spc_t", level: "s0" };

export function apiVariables(server: string): Record<string, string | number> {
  const { host, port } = splitEndpoint(server);
  return { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port };
}

/** What the agent's container and the operator's have in common. */
function program({ server, apiEndpoint = server }: Cilium, command: string): Omit<V1Container, "name"> {
  return {
    command: [command],
    args: [`--config-dir=${configDir}`],
    env: [
      fieldEnv("K8S_NODE_NAME", "spec.nodeName"),
      fieldEnv("CILIUM_K8S_NAMESPACE", "metadata.namespace"),
      ...(apiEndpoint ? plainEnv(apiVariables(apiEndpoint)) : []),
    ],
  };
}

const configMount: V1VolumeMount = { name: "config", mountPath: configDir, readOnly: true };

function initContainers(cilium: Cilium): V1Container[] {
  const { cniBinDir } = cilium;
  const root = "/host";
  const places = [bpfRoot, cgroupRoot, sysctlFile, conflistFile, cniBinDir];
  return [
    {
      name: "prepare-node",
      image: agentImage(cilium),
      command: scriptCommand(join(__dirname, "prepare-node.sh"), [
        "/dev/termination-log",
        root,
        ...places,
        ...delegatePlugins(cilium),
      ]),
      // Only a privileged container's mounts reach the host.
      securityContext: { privileged: true },
      volumeMounts: [
        { name: "bpf-maps", mountPath: root + bpfRoot, mountPropagation: "Bidirectional" },
        { name: "cilium-run", mountPath: root + runDir, mountPropagation: "Bidirectional" },
        { name: "proc", mountPath: `${root}/proc`, readOnly: true },
        { name: "sysctl-d", mountPath: root + sysctlDir },
        { name: "cni-conf", mountPath: root + cniConfDir, readOnly: true },
        { name: "cni-bin", mountPath: root + cniBinDir, readOnly: true },
      ],
    },
    {
      name: "install-cni-binaries",
      image: agentImage(cilium),
      command: ["/install-plugin.sh"],
      // Kubespray gives the folder to another user than root.
      securityContext: { seLinuxOptions, capabilities: { drop: ["ALL"], add: ["DAC_OVERRIDE"] } },
      volumeMounts: [{ name: "cni-bin", mountPath: "/host/opt/cni/bin" }],
    },
  ];
}

/** Passes once the agent has loaded its own BPF programs. */
export function programsLoaded(): V1Probe {
  const command = scriptCommand(join(__dirname, "has-programs.sh"), []);
  return { exec: { command }, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 450 };
}

function agentContainer(cilium: Cilium): V1Container {
  const health = (headers: Record<string, string>): V1HTTPGetAction => ({
    host: loopbackOf(cilium),
    port: ports.agentHealth,
    path: "/healthz",
    httpHeaders: Object.entries({ brief: "true", ...headers }).map(([name, value]) => ({ name, value })),
  });
  const capabilities = [
    ...["NET_ADMIN", "NET_RAW", "SYS_ADMIN", "SYS_MODULE", "IPC_LOCK"],
    ...["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"],
    ...(lineOf(cilium.version) >= 19 ? ["SYSLOG"] : []),
    ...(cilium.raisesMemlock ? ["SYS_RESOURCE"] : []),
  ];
  return {
    name: "cilium-agent",
    image: agentImage(cilium),
    ...program(cilium, "cilium-agent"),
    envFrom: apiAddress,
    startupProbe: programsLoaded(),
    readinessProbe: { httpGet: health({}), periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 12 },
    // A restart does not bring the API back.
    livenessProbe: {
      httpGet: health({ "require-k8s-connectivity": "false" }),
      periodSeconds: 30,
      timeoutSeconds: 5,
      failureThreshold: 10,
    },
    resources: { requests: { cpu: "100m", memory: "200Mi" } },
    // An agent that is not privileged can write no kernel setting but those that are mounted here.
    securityContext: { seLinuxOptions, capabilities: { drop: ["ALL"], add: capabilities } },
    volumeMounts: [
      configMount,
      { name: "proc-sys-net", mountPath: "/host/proc/sys/net" },
      { name: "proc-sys-kernel", mountPath: "/host/proc/sys/kernel" },
      { name: "bpf-maps", mountPath: bpfRoot, mountPropagation: "HostToContainer" },
      { name: "cilium-run", mountPath: runDir },
      { name: "netns", mountPath: `${runDir}/netns`, mountPropagation: "HostToContainer" },
      { name: "cni-conf", mountPath: `/host${cniConfDir}` },
      { name: "lib-modules", mountPath: "/lib/modules", readOnly: true },
      xtablesLock.mount,
      ...(cilium.hubbleSecret ? [{ name: "hubble-tls", mountPath: hubbleTlsDir, readOnly: true }] : []),
    ],
  };
}

function agentVolumes({ cniBinDir, hubbleSecret }: Cilium, config: string | undefined): V1Volume[] {
  const ofKernel = (name: string, path: string): V1Volume => ({ name, hostPath: { path } });
  // A node must not lose its network for a missing Secret. Hubble waits for it.
  const secret = hubbleSecret && { secretName: hubbleSecret, optional: true, defaultMode: 0o400 };
  return [
    { name: configMount.name, configMap: { name: config } },
    ofKernel("proc", "/proc"),
    ofKernel("proc-sys-net", "/proc/sys/net"),
    ofKernel("proc-sys-kernel", "/proc/sys/kernel"),
    ofKernel("bpf-maps", bpfRoot),
    ofKernel("lib-modules", "/lib/modules"),
    hostVolume("cilium-run", runDir, "DirectoryOrCreate"),
    hostVolume("netns", "/var/run/netns", "DirectoryOrCreate"),
    hostVolume("sysctl-d", sysctlDir, "DirectoryOrCreate"),
    hostVolume("cni-conf", cniConfDir, "DirectoryOrCreate"),
    hostVolume("cni-bin", cniBinDir, "DirectoryOrCreate"),
    xtablesLock.volume,
    ...(secret ? [{ name: "hubble-tls", secret }] : []),
  ];
}

export function agentDaemonSet(cilium: Cilium, config: ObjectOf<"ConfigMap">): ObjectOf<"DaemonSet"> {
  const main = agentContainer(cilium);
  const pod = {
    serviceAccountName: agentName,
    securityContext: { seccompProfile: { type: "Unconfined" } },
    // The kernel forwards without the agent, but no pod can start, so the next agent should come soon.
    terminationGracePeriodSeconds: 1,
    initContainers: initContainers(cilium),
    containers: [main],
    volumes: agentVolumes(cilium, config.metadata?.name),
  };
  const annotations = {
    "kubectl.kubernetes.io/default-container": main.name,
    // The field for AppArmor came with Kubernetes 1.30, and upgrading the cluster must not change the template.
    [`container.apparmor.security.beta.kubernetes.io/${main.name}`]: "unconfined",
  };
  return nodeDaemonSet(inSystem(agentName), agentLabels, pod, { labels: partOfCilium(main.name), annotations });
}

export function operatorDeployment(cilium: Cilium): ObjectOf<"Deployment"> {
  const httpGet = { host: loopbackOf(cilium), port: ports.operatorHealth, path: "/healthz" };
  const common = program(cilium, "cilium-operator-generic");
  const container: V1Container = {
    name: operatorName,
    image: `quay.io/cilium/operator-generic:${cilium.version}`,
    ...common,
    // The operator reads its configuration only when it starts.
    env: [...(common.env ?? []), ...plainEnv({ WEFT_CONFIG_HASH: contentHash(configOf(cilium)) })],
    // The port also keeps the two replicas on different nodes.
    ports: [{ name: "health", containerPort: ports.operatorHealth, hostPort: ports.operatorHealth, protocol: "TCP" }],
    startupProbe: { httpGet, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 300 },
    readinessProbe: { httpGet, periodSeconds: 5, timeoutSeconds: 3, failureThreshold: 5 },
    livenessProbe: { httpGet, periodSeconds: 10, timeoutSeconds: 3, failureThreshold: 6 },
    // An operator that is starved loses its lease, and exits.
    resources: { requests: { cpu: "50m", memory: "64Mi" } },
    securityContext: {
      allowPrivilegeEscalation: false,
      seccompProfile: { type: "RuntimeDefault" },
      capabilities: { drop: ["ALL"] },
    },
    volumeMounts: [configMount],
  };
  // No traffic passes the operator. Where there is room for only one replica, the next could not start beside it.
  const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: "100%" } };
  const labels = { "io.cilium/app": "operator", name: operatorName, ...partOfCilium(operatorName) };
  const volumes = [{ name: configMount.name, configMap: { name: configName } }];
  return hostDeployment(labels, container, { replicas: 2, strategy }, { volumes });
}
