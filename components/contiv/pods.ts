// What the pods of Contiv have in common.
import { join } from "node:path";
import type { V1Container, V1PolicyRule, V1Probe } from "@kubernetes/client-node";
import { literal, scriptCommand } from "../../cluster/scripts";
import {
  clusterRole,
  clusterRoleBinding,
  type KubeObject,
  type NamespacedName,
  serviceAccount,
} from "../core/kube/objects";
import type { Settings } from "../core/plan/agent";
import { ports } from "./names";

/** What netmaster and netplugin are told of the cluster. */
export interface Installation {
  readonly version: string;
  /** The API's own address. Contiv serves Services itself, so it must not depend on one. */
  readonly server: string;
  /** The stack's endpoint as `host:port`, which overrides `server`. */
  readonly apiEndpoint: string | undefined;
  readonly serviceCidr: string | undefined;
}

/** netmaster and netplugin read `contiv.json` from this mount. */
export const configMount = { name: "config", mountPath: "/var/contiv/config", readOnly: true };

export function settingsOf({ version, server, apiEndpoint }: Installation): Settings {
  return { version, server, ...(apiEndpoint && { apiEndpoint }) };
}

/** With no token in this file, each program uses its service account's. */
export function kubernetesConfig({ server, apiEndpoint, serviceCidr = "" }: Installation): Record<string, string> {
  const config = {
    K8S_API_SERVER: apiEndpoint ? `https://${apiEndpoint}` : server,
    K8S_CA: "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
    SVC_SUBNET: serviceCidr,
  };
  return { "contiv.json": JSON.stringify(config, null, 2) };
}

export function rbacObjects(place: NamespacedName, rules: V1PolicyRule[]): Record<string, KubeObject> {
  return {
    account: serviceAccount(place),
    role: clusterRole(place.name, rules),
    binding: clusterRoleBinding(place.name, place.name, place),
  };
}

export function startCommand(program: "netmaster" | "netplugin", ...more: string[]): string[] {
  return scriptCommand(join(__dirname, "start.sh"), [`/contiv/bin/${program}`, String(ports.etcdProxy), ...more]);
}

/** Renames the copy into place, because the old file may be running. */
export function copyCommand(from: string, to: string): string[] {
  return ["sh", "-c", 'cp "$0" "$1.new" && mv "$1.new" "$1"', from, to].map(literal);
}

/** The startup probe allows a whole day: a restart would fix nothing that the container waits for. */
export function readiness(probe: V1Probe): Pick<V1Container, "startupProbe" | "readinessProbe"> {
  return {
    startupProbe: { ...probe, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 86_400 },
    readinessProbe: { ...probe, periodSeconds: 10, timeoutSeconds: 5 },
  };
}

export function answersAt(port: number, path: string, scheme = "HTTP"): V1Probe {
  return { httpGet: { host: "127.0.0.1", port, path, scheme } };
}
