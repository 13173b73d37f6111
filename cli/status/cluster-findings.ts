// What is unfinished outside any one agent's pods.
import { annotations, labels, systemNamespace, unverifiedTaint } from "../../cluster/names";
import { isVersioned } from "../../cluster/state/config-maps";
import { findConfigMap } from "../../cluster/state/facts";
import { globalRecordAmong, globalRecords } from "../../cluster/state/global-objects";
import { hostRecordsAmong } from "../../cluster/state/host-records";
import { installedAmong } from "../../cluster/state/installed";
import { isBeingRemoved } from "../../cluster/state/labels-and-taints";
import { isLinux, isUnverified, namesOf } from "../../cluster/state/nodes";
import { ownerOf, ownersName } from "../../cluster/state/owners";
import { count } from "../../cluster/wording";
import { about, asFault, type Finding, unfinished } from "./finding";
import { isBusy, type Snapshot } from "./snapshot";

export function stacksOf({ configMaps }: Snapshot): string[] {
  const record = findConfigMap(configMaps, systemNamespace, ownersName);
  return [...new Set(Object.keys(record?.data ?? {}).flatMap((part) => ownerOf(record, part)?.stack ?? []))];
}

function lockFindings({ lock }: Snapshot): Finding[] {
  if (lock === undefined) return [];
  if (lock === "forbidden") {
    const remedy = `To see whether a run is under way, allow \`get\` on Lease ${systemNamespace}/weft.`;
    return [unfinished("lock-unread", "These credentials may not read Weft's lock.", remedy)];
  }
  if (!lock.stale) {
    return [unfinished("running", `A run is working on the cluster, from ${lock.holder}.`, "Wait for it.")];
  }
  const message = `The lock is stale: a run on ${lock.holder} last renewed it at ${lock.renewed.replace(/\.\d+Z$/, "Z")}.`;
  const remedy =
    "It holds nothing up: the next run that has work takes it. Run `pulumi cancel` if the stack is locked too.\n" +
    `If nothing else is unfinished: \`kubectl delete lease weft --namespace ${systemNamespace}\`.`;
  return [unfinished("stale-lock", message, remedy)];
}

function globalFindings(snapshot: Snapshot): Finding[] {
  return [...globalRecords.allIn(snapshot.configMaps).keys()].flatMap((agent) => {
    const { undo } = globalRecordAmong(snapshot.configMaps, agent);
    if (!undo) return [];
    const [state, remedy] = isBusy(snapshot)
      ? ["is under way", "Wait for that run."]
      : [
          "was interrupted, or paused after a failure",
          "`weft check` shows whether traffic flows. `pulumi up` first rolls the change back.",
        ];
    const message = `${agent}: a cluster-wide change (${count(undo.length, "write")}) ${state}.`;
    return { ...unfinished("shared-change", message, remedy), agent };
  });
}

/** An agent's versioned ConfigMaps and its journal go when Weft removes it, and stay when someone else does. */
function missingAgents(snapshot: Snapshot): Finding[] {
  if (isBusy(snapshot)) return [];
  const expected = snapshot.configMaps.flatMap((configMap) => {
    const ownLabels = configMap.metadata?.labels ?? {};
    return ownLabels[labels.journal] ?? (isVersioned(configMap) ? ownLabels[labels.agent] : undefined) ?? [];
  });
  const recorded = installedAmong(snapshot.configMaps).flatMap(({ declared }) =>
    declared.edition ? declared.agent : [],
  );
  const remedy = "`pulumi up` makes it again as it ran.";
  return [...new Set([...expected, ...recorded])]
    .filter((agent) => !snapshot.pods.has(agent))
    .map((agent) => ({ ...asFault(unfinished("agent-missing", `${agent}: its DaemonSet is gone.`, remedy)), agent }));
}

function nodeFindings({ nodes, configMaps }: Snapshot): Finding[] {
  const registered = new Set(namesOf(nodes));
  // A host that was queued and has a Node has joined, though the run ended before it could say so.
  const absent = [...hostRecordsAmong(configMaps)].filter(
    ([name, { stage, isUnlisted }]) => stage && !isUnlisted && !registered.has(name),
  );
  const [deleted = [], joining = []] = [true, false].map((hasJoined) =>
    absent.filter(([, { stage }]) => (stage === "joined") === hasJoined).map(([name]) => name),
  );
  const notReady = nodes.filter((node) => isLinux(node) && node.health !== "ready");
  return [
    ...about(
      joining,
      "join",
      "The join has not finished for",
      "`pulumi up` tries again, and says what fails. To give a host up, set its `state`.",
    ),
    ...about(
      deleted,
      "drift",
      "Someone has deleted the Node of",
      "`pulumi up` joins a host again if the stack lists it.",
    ),
    ...about(
      namesOf(nodes.filter(isBeingRemoved)),
      "removal",
      "The removal has not finished for",
      "`pulumi up` goes on with it; with the earlier settings, it rolls the node back.",
    ),
    ...about(
      namesOf(nodes.filter(isUnverified)),
      "unverified",
      `The taint ${unverifiedTaint.key} keeps workloads off`,
      "`pulumi up` lifts it once traffic flows there.",
    ),
    ...about(
      namesOf(notReady),
      "node-not-ready",
      "Kubernetes finds these nodes not Ready:",
      "`kubectl describe node` says why.",
    ),
    ...about(
      namesOf(nodes.filter((node) => annotations.uncleaned in node.annotations)),
      "uninstall",
      "The plugin's removal has yet to clean",
      "`pulumi up` cleans the nodes that are up.",
    ),
  ];
}

export function clusterFindings(snapshot: Snapshot): Finding[] {
  const found = [
    ...missingAgents(snapshot),
    ...globalFindings(snapshot),
    ...nodeFindings(snapshot),
    ...lockFindings(snapshot),
  ];
  if (snapshot.daemonSets.length + stacksOf(snapshot).length > 0) return found;
  const remedy = "Check the context. `weft check` needs no stack, and `weft import` writes one.";
  return [...found, unfinished("unmanaged", "Weft manages nothing on this cluster.", remedy)];
}
