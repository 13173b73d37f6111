// What an uninstall deletes from the cluster and the hosts, and the job that cleans a host.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { V1DaemonSet } from "@kubernetes/client-node";
import { pathOf, paths } from "../../../cluster/api/paths";
import { hostStore, systemNamespace } from "../../../cluster/names";
import type { JobOptions } from "../../../cluster/nodes/node-work";
import { withoutComments } from "../../../cluster/scripts";
import { hostScript, type Job } from "../../../cluster/state/job";
import type { UninstallRecord } from "../../../cluster/state/uninstall-record";
import { apiAddress } from "../kube/objects";
import { type Agent, type HostArtifacts, artifactArguments } from "../plan/agent";
import { words } from "../ssh/invocation";

/** `hostArtifacts` is exact where an agent has it, while `hostFiles` also has shared files that it only overwrites. */
function artifactsOf({ name, hostArtifacts, hostFiles }: Agent): HostArtifacts[] {
  return [hostArtifacts ?? { paths: hostFiles }, { paths: [`${hostStore}/files/${name}`] }];
}

function mountedSecrets({ daemonSet: { metadata, spec } }: Agent): string[] {
  const names = spec?.template.spec?.volumes?.flatMap(({ secret }) => secret?.secretName ?? []) ?? [];
  return names.map((name) => paths.secrets(metadata?.namespace, name));
}

/** The ConfigMaps that an adopted agent may only have borrowed: the API's address, and what other DaemonSets mount. */
function borrowedConfigMaps(agents: readonly Agent[], daemonSets: readonly V1DaemonSet[]): string[] {
  const own = agents.flatMap(({ daemonSet, originals = [] }) => [pathOf(daemonSet), ...originals]);
  return daemonSets.flatMap(({ metadata: { namespace, name } = {}, spec }) => {
    const volumes = own.includes(paths.daemonSets(namespace, name)) ? [] : (spec?.template.spec?.volumes ?? []);
    const references = [...volumes.map(({ configMap }) => configMap), ...apiAddress.map((each) => each.configMapRef)];
    return references.flatMap((reference) => (reference?.name ? paths.configMaps(namespace, reference.name) : []));
  });
}

export function uninstallRecordOf(
  plugin: string,
  agents: readonly Agent[],
  daemonSets: readonly V1DaemonSet[] = [],
): UninstallRecord {
  const kept = borrowedConfigMaps(agents, daemonSets);
  return {
    plugin,
    stage: "objects",
    agents: agents.map(({ name }) => name),
    written: [
      ...agents.flatMap((agent) => [
        ...Object.values(agent.objects)
          .filter(({ kind }) => kind !== "Namespace")
          .map(pathOf),
        ...mountedSecrets(agent),
      ]),
      // A plugin may keep a record of its own.
      paths.configMaps(systemNamespace, `weft-${plugin}`),
    ],
    originals: agents.flatMap(({ originals = [] }) => originals).filter((path) => !kept.includes(path)),
    // The step finds the accounts in the DaemonSets and Deployments.
    accounts: agents.some(({ isAdopted }) => isAdopted) ? [] : undefined,
    namespaces: [...new Set(agents.flatMap(({ daemonSet }) => daemonSet.metadata?.namespace ?? []))],
    nodeAnnotations: agents.flatMap(({ nodeAnnotations = [] }) => nodeAnnotations),
    runtimeState: agents.flatMap(({ runtimeState = [] }) => runtimeState),
    traces: words(artifactArguments(agents.flatMap(artifactsOf))),
  };
}

const sources = ["../ssh/arguments.sh", "../ssh/clean-up.sh"];

/** The script gives up on pods before its job's time is over, so that it can name them. */
const podTimeoutFraction = 0.8;

export function hostJob(
  verb: "check" | "clean",
  { plugin, traces }: UninstallRecord,
  { image, timeoutMs }: JobOptions,
  { keepsPods = false } = {},
): Job {
  const patience = Math.floor((timeoutMs * podTimeoutFraction) / 1000);
  const args = [
    ...traces,
    ...words({ proc: "/proc", "pod-logs": "/var/log/pods", patience, check: verb === "check", "keep-pods": keepsPods }),
  ];
  const SOURCES = sources.map((file) => withoutComments(readFileSync(join(__dirname, file), "utf8"))).join("");
  return {
    purpose: verb === "check" ? "run the script that cleans it" : `clean it of ${plugin}`,
    containers: [hostScript(image, join(__dirname, "clean-host.sh"), args, { variables: { SOURCES } })],
  };
}
