// Which of an agent's cluster-wide changes a run makes, and when.
import { paths } from "../../../cluster/api/paths";
import { type Edit, reconcile } from "../../../cluster/global/reconcile";
import { type Json, patched } from "../../../cluster/json";
import type { Policy } from "../../../cluster/rollout/policy";
import type { Facts } from "../../../cluster/state/facts";
import {
  type DesiredObject,
  globalRecordAmong,
  isSameCollection,
  type LastApplied,
  type LiveObject,
} from "../../../cluster/state/global-objects";
import type { GlobalUpdate } from "../../../cluster/steps/global";
import { listOf } from "../../../cluster/wording";
import { contentHash, stableJson } from "../kube/encoding";
import type { Agent, AgentGlobalChange } from "../plan/agent";
import type { PlanContext } from "../plan/context";
import { etcdWork } from "../plan/etcd";
import { policyForChange } from "../plan/policy";
import { checkLosses } from "./losses";

export interface GlobalsPlan {
  readonly before: GlobalUpdate | undefined;
  readonly after: GlobalUpdate | undefined;
  /** The objects whose change is postponed, as they were last applied. */
  readonly postponed: readonly { readonly wanted: DesiredObject; readonly applied: Json | undefined }[];
}

/** How the run leaves the agent's nodes. */
export interface Outlook {
  readonly serving: boolean;
  /** The rollout stops before its last wave. */
  readonly stopped: boolean;
  /** The nodes that the rollout skips. */
  readonly skipped: readonly string[];
}

/** A preview cannot read etcd, so it takes the objects there to be as Weft left them. */
function presumedInEtcd(lastApplied: readonly LastApplied[]): LiveObject[] {
  return lastApplied
    .filter(({ entry }) => entry.inEtcd)
    .map(({ entry, name, spec }) => ({ ...entry, name, object: patched({ spec }, entry.fields) }));
}

function liveNodes({ nodes }: Facts): LiveObject[] {
  return nodes.map(({ name, labels, annotations }) => ({
    collection: paths.nodes(),
    name,
    object: { metadata: { labels, annotations } },
  }));
}

interface Diff {
  readonly words: readonly string[];
  readonly writes: boolean;
  /** The drift among the edits. */
  readonly deleted: readonly string[];
}

/** Describes each object that Weft last applied, and must now create. */
function describeDeleted(
  desired: readonly DesiredObject[],
  lastApplied: readonly LastApplied[],
  edits: readonly Edit[],
): string[] {
  const idOf = ({ range, name }: DesiredObject): string => range ?? name;
  return desired.flatMap((object) => {
    const earlier = lastApplied.find(({ entry }) => isSameCollection(entry, object) && idOf(entry) === idOf(object));
    const isCreated = edits.some(
      ({ write }) => "create" in write && isSameCollection(write, object) && write.name === object.name,
    );
    if (!earlier || !isCreated) return [];
    // A pool is matched by its range, so the deleted one may have had another name.
    const renamed = earlier.name === object.name ? "" : ` as ${object.name}`;
    return `${object.title.replace(/\S+$/, earlier.name)} has been deleted; it is recreated${renamed}`;
  });
}

/** What the step will do for this change. Unset unless the change is due. */
function diffOf(
  change: AgentGlobalChange,
  live: readonly LiveObject[],
  lastApplied: readonly LastApplied[],
  { facts, diagnostics }: PlanContext,
): Diff | undefined {
  const entries = change.entries.map((entry) =>
    entry.inEtcd && entry.required ? { ...entry, required: undefined, blank: undefined } : entry,
  );
  const outcome = reconcile(entries, lastApplied, [...live, ...liveNodes(facts), ...presumedInEtcd(lastApplied)]);
  for (const objection of outcome.conflicts) diagnostics.refuse({ path: change.path, ...objection });
  const words = [
    ...outcome.edits.map((edit) => edit.words),
    ...outcome.awaited.map((title) => `${title} is looked for`),
  ];
  const ownedFields = (all: readonly LastApplied[]): string =>
    stableJson(all.map(({ entry, name }) => [name, entry.fields]));
  // A required object is only compared. Any other awaited object is written once it exists.
  const writes = outcome.edits.length > 0 || change.entries.some(({ required }) => !required);
  const isDue = words.length > 0 || ownedFields(outcome.held) !== ownedFields(lastApplied);
  return isDue ? { words, writes, deleted: describeDeleted(entries, lastApplied, outcome.edits) } : undefined;
}

/** Dropping the line of an object that Weft made deletes the object, so people expect the same of one that Weft found. */
function warnOfKept(
  { entries, path }: AgentGlobalChange,
  lastApplied: readonly LastApplied[],
  { diagnostics }: PlanContext,
): void {
  const kept = lastApplied.filter(
    ({ entry, created }) =>
      entry.onDrop === "delete" && !created && !entries.some(({ title }) => title === entry.title),
  );
  for (const { entry } of kept) {
    diagnostics.warn(`${path} no longer has ${entry.title}. It stays, since Weft did not make it: delete it yourself.`);
  }
}

function reasonToWait({ stage }: AgentGlobalChange, { stopped, skipped }: Outlook): string | undefined {
  if (stage !== "before" && stopped) return "the rollout's last wave";
  return stage === "afterAll" && skipped.length > 0 ? listOf(skipped) : undefined;
}

export function planGlobals(agent: Agent, outlook: Outlook, policy: Policy, context: PlanContext): GlobalsPlan {
  const { facts, diagnostics, etcd } = context;
  const { held, undo } = globalRecordAmong(facts.configMaps, agent.name);
  const due: AgentGlobalChange[] = [];
  const postponed: GlobalsPlan["postponed"][number][] = [];
  if (undo) diagnostics.warn(`${agent.name}: an unfinished cluster-wide change is first rolled back.`);

  for (const change of agent.globals ?? []) {
    const earlier = held[change.name] ?? [];
    const diff =
      diffOf(change, agent.liveObjects ?? [], earlier, context) ?? (undo && { words: [], writes: false, deleted: [] });
    if (!diff) continue;
    warnOfKept(change, earlier, context);
    const [words, obstacle] = [listOf(diff.words, "; "), reasonToWait(change, outlook)];
    // An unfinished change may itself have deleted the object.
    for (const drift of undo ? [] : diff.deleted) {
      diagnostics.warn(`${agent.name}: ${drift}${obstacle ? ` once ${obstacle} is done` : ""}.`);
    }
    if (obstacle) {
      if (words) diagnostics.announce(`${agent.name}: postponed until ${obstacle} is done: ${words}.`);
      const applied = ({ name }: DesiredObject): Json | undefined =>
        earlier.find((each) => each.name === name)?.entry.fields;
      postponed.push(...change.entries.map((wanted) => ({ wanted, applied: applied(wanted) })));
      continue;
    }
    due.push(change);
    if (words && diff.writes && outlook.serving && change.carriesTraffic) {
      const effect = change.effect ? `; ${change.effect}` : "";
      const check = policy.gate === "traffic" ? "; then every node is probed, and a failure rolls it back" : "";
      diagnostics.warn(`${agent.name}, on the whole cluster at once: ${words}${effect}${check}.`, {
        kind: "clusterWide",
        subject: agent.name,
      });
      if (!check) diagnostics.skip("traffic after a cluster-wide change", "weft:rollout.gate is readiness");
    } else {
      diagnostics.announce(`${agent.name}: ${words || `notes which fields of its ${change.name} the stack sets`}.`);
    }
    if (words && change.entries.some(({ inEtcd }) => inEtcd)) {
      diagnostics.skip(`what etcd holds for ${agent.name} now`, "that takes a pod; the step compares before it writes");
    }
  }

  const updateOf = (globals: AgentGlobalChange[]): GlobalUpdate => {
    const hash = contentHash(globals.map(({ entries }) => entries));
    const own = policyForChange(policy, `${agent.name}-cluster-wide-${hash}`, context);
    if (own.accepted?.length) checkLosses(own, [], context);
    return {
      agent: agent.name,
      globals: globals.map(({ name, entries, carriesTraffic }) => ({ name, entries, carriesTraffic })),
      policy: own,
      serving: outlook.serving,
      etcd: etcd && etcdWork(etcd, context),
    };
  };
  const before = due.filter(({ stage }) => stage === "before");
  const after = due.filter(({ stage }) => stage !== "before");
  return {
    before: before.length > 0 || undo ? updateOf(before) : undefined,
    after: after.length > 0 ? updateOf(after) : undefined,
    postponed,
  };
}
