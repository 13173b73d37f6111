// kube-controllers and Typha. Both run on the host's network, so neither waits for the pod network that needs them.
import type { V1Container, V1DeploymentSpec, V1Probe, V1Volume } from "@kubernetes/client-node";
import { unverifiedTaint } from "../../cluster/names";
import { etcdFolders } from "../core/kube/containers";
import { apiAddress, inSystem, type KubeObject, type ObjectOf, plainEnv } from "../core/kube/objects";
import type { Core } from "./core";
import { datastoreVariables } from "./node";
import { combined, controllersHealthPort, imageOf, isCombined } from "./programs";
import { controllersName, typhaName, typhaRbac } from "./rbac";
import { isAtLeast } from "./versions";

const typhaPort = 5473;
const typhaStopSeconds = 60;

/** Not every taint: a pod that tolerates a cordon comes back to the node that is being drained. */
const tolerated = [
  "node-role.kubernetes.io/control-plane",
  "node-role.kubernetes.io/master",
  "node.kubernetes.io/not-ready",
  "node.kubernetes.io/network-unavailable",
  "node.cloudprovider.kubernetes.io/uninitialized",
  "CriticalAddonsOnly",
  unverifiedTaint.key,
];

function deployment(
  container: V1Container,
  spec: Pick<V1DeploymentSpec, "replicas" | "strategy">,
  pod: { readonly volumes?: V1Volume[]; readonly terminationGracePeriodSeconds?: number },
): ObjectOf<"Deployment"> {
  const labels = { "k8s-app": container.name };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { ...inSystem(container.name), labels },
    spec: {
      ...spec,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          hostNetwork: true,
          serviceAccountName: container.name,
          priorityClassName: "system-cluster-critical",
          nodeSelector: { "kubernetes.io/os": "linux" },
          tolerations: tolerated.map((key) => ({ key, operator: "Exists", effect: "NoSchedule" })),
          containers: [{ ...container, envFrom: apiAddress }],
          ...pod,
        },
      },
    },
  };
}

function probes(ready: V1Probe, live: V1Probe): Partial<V1Container> {
  return {
    startupProbe: { ...ready, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 600 },
    readinessProbe: { ...ready, periodSeconds: 10, timeoutSeconds: 10 },
    livenessProbe: { ...live, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6 },
  };
}

function healthReport(port: number): Partial<V1Container> {
  const report = (path: string): V1Probe => ({ httpGet: { host: "localhost", port, path } });
  return probes(report("/readiness"), report("/liveness"));
}

const confined = { allowPrivilegeEscalation: false, seccompProfile: { type: "RuntimeDefault" } };
const unprivileged = { ...confined, runAsNonRoot: true, runAsUser: 999, capabilities: { drop: ["ALL"] } };
/** A node's key for etcd is readable by root alone. */
const keyReader = { ...confined, runAsUser: 0, capabilities: { drop: ["ALL"], add: ["DAC_OVERRIDE"] } };

export function controllers(core: Core): ObjectOf<"Deployment"> {
  const { etcd, version } = core;
  const enabled = [
    // These controllers copy into etcd what Felix would otherwise read from the API.
    ...(etcd ? ["policy", "namespace", "serviceaccount", "workloadendpoint"] : []),
    "node",
    ...(isAtLeast(version, 30) ? ["loadbalancer"] : []),
  ];
  const status = (flag: string): V1Probe => ({ exec: { command: ["/usr/bin/check-status", flag] } });
  const { volumes, mounts } = etcdFolders(etcd?.files);
  const container = {
    name: controllersName,
    image: imageOf("kube-controllers", version),
    env: [...datastoreVariables(etcd), ...plainEnv({ ENABLED_CONTROLLERS: enabled.join(",") })],
    ...(isCombined(version)
      ? { command: combined.controllers, ...healthReport(controllersHealthPort) }
      : probes(status("-r"), status("-l"))),
    securityContext: etcd?.files ? keyReader : unprivileged,
    ...(etcd?.files && { volumeMounts: mounts }),
  };
  return deployment(container, { replicas: 1, strategy: { type: "Recreate" } }, etcd?.files ? { volumes } : {});
}

export function typha(core: Core): ObjectOf<"Deployment"> {
  const container = {
    name: typhaName,
    image: imageOf("typha", core.version),
    ...(isCombined(core.version) && { command: combined.typha }),
    ports: [{ name: typhaName, containerPort: typhaPort, protocol: "TCP" }],
    env: plainEnv({
      TYPHA_DATASTORETYPE: "kubernetes",
      TYPHA_HEALTHENABLED: true,
      TYPHA_CONNECTIONREBALANCINGMODE: "kubernetes",
      TYPHA_LOGFILEPATH: "none",
      TYPHA_LOGSEVERITYSYS: "none",
      // Typha drops its clients one by one within this time, so that they do not all reconnect to the others at once.
      TYPHA_SHUTDOWNTIMEOUTSECS: typhaStopSeconds,
    }),
    ...healthReport(9098),
    securityContext: unprivileged,
  };
  const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } };
  return deployment(
    container,
    { replicas: core.typhaReplicas, strategy },
    { terminationGracePeriodSeconds: typhaStopSeconds },
  );
}

/** All that Typha needs but its Deployment. */
export function typhaObjects(): Record<string, KubeObject> {
  const labels = { "k8s-app": typhaName };
  const metadata = { ...inSystem(typhaName), labels };
  const ports = [{ name: typhaName, port: typhaPort, targetPort: typhaName, protocol: "TCP" }];
  return {
    ...typhaRbac,
    "typha-service": { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports } },
    "typha-budget": {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { maxUnavailable: 1, selector: { matchLabels: labels } },
    },
  };
}
