// What someone has changed since the last run, as `pulumi preview` would also show it.
import { type Edit, reconcile } from "../../cluster/global/reconcile";
import { globalRecordAmong, globalRecords, isSameCollection } from "../../cluster/state/global-objects";
import { hasLostLabelsOrTaints } from "../../cluster/state/labels-and-taints";
import { namesOf } from "../../cluster/state/nodes";
import { about, type Finding, unfinished } from "./finding";
import { isBusy, type Snapshot } from "./snapshot";

const putsBack = "`pulumi up` puts it back.";

function drifted(agent: string, words: string, remedy: string): Finding {
  return { ...unfinished("drift", `${agent}: ${words}.`, remedy), agent };
}

function objectFindings({ drift }: Snapshot): Finding[] {
  return drift.flatMap(({ installed: { declared }, own, dependencies }) => [
    ...own.map(({ words }) => drifted(declared.agent, words, putsBack)),
    ...dependencies.map(({ words, found, isNeeded }) =>
      drifted(declared.agent, words, !found && isNeeded ? putsBack : "Undo that, or `pulumi up` takes note of it."),
    ),
  ]);
}

function globalFindings({ configMaps, globalObjects }: Snapshot): Finding[] {
  if (globalObjects === "forbidden") return [];
  return [...globalRecords.allIn(configMaps).keys()].flatMap((agent) => {
    const { held, undo } = globalRecordAmong(configMaps, agent);
    const visible = Object.values(undo ? {} : held)
      .flat()
      .filter(({ entry }) => !entry.inEtcd);
    // Only a cutover requires an object to exist already.
    const desired = visible.map(({ entry }) => ({ ...entry, required: undefined }));
    const { edits, conflicts } = reconcile(desired, visible, globalObjects);
    const describe = ({ write, words }: Edit): string => {
      const deleted =
        "create" in write && desired.find((each) => isSameCollection(each, write) && each.name === write.name);
      return deleted ? `${deleted.title} has been deleted` : `due again: ${words}`;
    };
    return [
      ...edits.map((edit) => drifted(agent, describe(edit), putsBack)),
      ...conflicts.map(({ reason, remedy }) => drifted(agent, reason.replace(/\.$/, ""), remedy)),
    ];
  });
}

export function driftFindings(snapshot: Snapshot): Finding[] {
  // A run in progress has yet to record what it has changed.
  if (isBusy(snapshot)) return [];
  const { drift, globalObjects, missingCrds, nodes } = snapshot;
  const isPartial =
    drift.some((each) => each.isPartial) || globalObjects === "forbidden" || missingCrds === "forbidden";
  const missing = missingCrds === "forbidden" ? [] : missingCrds;
  const unread = unfinished(
    "drift-unread",
    "These credentials may not read all of the agents' objects.",
    "Give them the role in docs/reference/runs.md#rbac-for-finding-drift.",
  );
  return [
    ...objectFindings(snapshot),
    ...globalFindings(snapshot),
    ...missing.map((name) => unfinished("drift", `CRD ${name} has been deleted.`, putsBack)),
    ...about(
      namesOf(nodes.filter(hasLostLabelsOrTaints)),
      "drift",
      "A label or taint of the stack's has been changed on",
      putsBack,
    ),
    ...(isPartial ? [unread] : []),
  ];
}
