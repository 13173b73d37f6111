import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { V1Container, V1ObjectMeta, V1Pod, V1Service } from "@kubernetes/client-node";
import { labels, managedByWeft } from "../marks";
import { inlineScript } from "../scripts";
import type { Check } from "./checks";

export const witnessPort = 8080;
export const checkSeconds = 30;
export const dnsSeconds = 120;
/** Ends the pods of a step that was killed before it could delete them. */
const lifetimeSeconds = 6 * 3600;
const nobody = 65534;

/** What the objects of one run of the probe share. */
export interface ProbeRun {
  readonly id: string;
  readonly namespace: string;
  readonly image: string;
}

type Role = "endpoint" | "witness" | "client" | "service";

function metadata(run: ProbeRun, role: Role, serial: number): V1ObjectMeta {
  return {
    name: `weft-probe-${run.id}-${role}-${serial}`,
    namespace: run.namespace,
    labels: { ...managedByWeft, [labels.probe]: role, [labels.probeRun]: run.id },
  };
}

function script(name: string, ...args: (string | number)[]): string[] {
  return inlineScript(name, readFileSync(join(__dirname, name), "utf8"), args.map(String));
}

/** Meets the `restricted` Pod Security level, and bypasses the scheduler so that no taint or cordon is in the way. */
function pod(run: ProbeRun, meta: V1ObjectMeta, nodeName: string, container: Partial<V1Container>): V1Pod {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: meta,
    spec: {
      nodeName,
      tolerations: [{ operator: "Exists" }],
      restartPolicy: "Never",
      activeDeadlineSeconds: lifetimeSeconds,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { runAsNonRoot: true, runAsUser: nobody, seccompProfile: { type: "RuntimeDefault" } },
      containers: [
        {
          name: "probe",
          image: run.image,
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
          ...container,
        },
      ],
    },
  };
}

/** An `endpoint` is a witness that also stands behind the probe's Services. */
export function witnessPod(run: ProbeRun, serial: number, node: string, role: "endpoint" | "witness"): V1Pod {
  return pod(run, metadata(run, role, serial), node, { command: script("witness.sh", "/tmp/www", witnessPort) });
}

export function clientPod(run: ProbeRun, serial: number, node: string, checks: readonly Check[]): V1Pod {
  const targets = checks.map(({ kind, target }) => `${kind}=${target}`);
  const command = script("probe.sh", "/dev/termination-log", "/etc/resolv.conf", checkSeconds, dnsSeconds, ...targets);
  return pod(run, metadata(run, "client", serial), node, { command });
}

export function service(run: ProbeRun, serial: number): V1Service {
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: metadata(run, "service", serial),
    spec: {
      selector: { [labels.probe]: "endpoint", [labels.probeRun]: run.id },
      ipFamilyPolicy: "PreferDualStack",
      ports: [{ port: witnessPort }],
    },
  };
}
