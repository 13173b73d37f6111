// Which of an agent's cluster-wide changes a run makes, and when.
import { paths } from "../../../cluster/api/paths";
import type { Facts } from "../../../cluster/state/facts";
import { type Json, patched } from "../../../cluster/json";
import type { Policy } from "../../../cluster/rollout/policy";
import type { DesiredObject, LastApplied, LiveObject } from "../../../cluster/state/global-objects";
import { reconcile } from "../../../cluster/global/reconcile";
import { globalRecordAmong } from "../../../cluster/state/global-record";
import type { GlobalUpdate } from "../../../cluster/steps/global";
import { listOf } from "../../../cluster/wording";
import type { PlanContext } from "../plan/context";
import { etcdWork } from "../plan/etcd";
import { contentHash, stableJson } from "../kube/encoding";
import type { Agent, AgentGlobalChange } from "../plan/agent";
import { announceLosses, policyForChange } from "../plan/policy";

export interface GlobalsPlan {
  readonly before: GlobalUpdate | undefined;
  readonly after: GlobalUpdate | undefined;
  /** The entries whose change is postponed, as they were last applied. */
  readonly postponed: readonly { readonly wanted: DesiredObject; readonly applied: Json | undefined }[];
}

/** How the run leaves the agent's nodes. */
export interface Outlook {
  readonly serving: boolean;
  /** The rollout stops before its last wave. */
  readonly stopped: boolean;
  /** The nodes that it passes by. */
  readonly skipped: readonly string[];
}

/** A preview cannot read etcd, so it takes that to be as Weft left it. */
function presumed(held: readonly LastApplied[]): LiveObject[] {
  return held
    .filter(({ entry }) => entry.inEtcd)
    .map(({ entry, name, spec }) => ({ ...entry, name, object: patched({ spec }, entry.fields) }));
}

function storedNodes({ nodes }: Facts): LiveObject[] {
  return nodes.map(({ name, labels, annotations }) => ({
    collection: paths.nodes(),
    name,
    object: { metadata: { labels, annotations } },
  }));
}

interface Changes {
  readonly words: readonly string[];
  readonly writes: boolean;
}

/** What the share's step will do, if it is due. */
function changesOf(
  share: AgentGlobalChange,
  live: readonly LiveObject[],
  held: readonly LastApplied[],
  { facts, diagnostics }: PlanContext,
): Changes | undefined {
  const entries = share.entries.map((entry) =>
    entry.inEtcd && entry.required ? { ...entry, required: undefined, blank: undefined } : entry,
  );
  const outcome = reconcile(entries, held, [...live, ...storedNodes(facts), ...presumed(held)]);
  for (const objection of outcome.objections) diagnostics.refuse({ path: share.path, ...objection });
  const words = [
    ...outcome.edits.map((edit) => edit.words),
    ...outcome.awaited.map((title) => `${title} is looked for`),
  ];
  const claims = (all: readonly LastApplied[]): string =>
    stableJson(all.map(({ entry, name }) => [name, entry.fields]));
  // What is required is only compared; anything else that is awaited is written once it is there.
  const writes = outcome.edits.length > 0 || share.entries.some(({ required }) => !required);
  return words.length > 0 || claims(outcome.held) !== claims(held) ? { words, writes } : undefined;
}

/** Dropping the line of an object that Weft made deletes that, so people expect it of one that Weft found too. */
function warnOfKept(
  { entries, path }: AgentGlobalChange,
  held: readonly LastApplied[],
  { diagnostics }: PlanContext,
): void {
  const kept = held.filter(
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

function announce(
  agent: Agent,
  share: AgentGlobalChange,
  words: string,
  policy: Policy,
  { diagnostics }: PlanContext,
): void {
  const check = policy.gate === "traffic" ? "; then every node is probed, and a failure rolls it back" : "";
  diagnostics.warn(
    `${agent.name}, on the whole cluster at once: ${words}${share.effect ? `; ${share.effect}` : ""}${check}.`,
  );
  if (!check) diagnostics.skip("traffic after a cluster-wide change", "weft:rollout.gate is readiness");
}

export function planGlobals(agent: Agent, outlook: Outlook, policy: Policy, context: PlanContext): GlobalsPlan {
  const { facts, diagnostics, etcd } = context;
  const { held, undo } = globalRecordAmong(facts.configMaps, agent.name);
  const due: AgentGlobalChange[] = [];
  const postponed: GlobalsPlan["postponed"][number][] = [];
  if (undo) diagnostics.warn(`${agent.name}: an unfinished cluster-wide change is first rolled back.`);

  for (const share of agent.globals ?? []) {
    const earlier = held[share.name] ?? [];
    const changes =
      changesOf(share, agent.liveObjects ?? [], earlier, context) ?? (undo && { words: [], writes: false });
    if (!changes) continue;
    warnOfKept(share, earlier, context);
    const [words, obstacle] = [listOf(changes.words, "; "), reasonToWait(share, outlook)];
    if (obstacle) {
      if (words) diagnostics.announce(`${agent.name}: postponed until ${obstacle} is done: ${words}.`);
      const applied = ({ name }: DesiredObject): Json | undefined =>
        earlier.find((each) => each.name === name)?.entry.fields;
      postponed.push(...share.entries.map((wanted) => ({ wanted, applied: applied(wanted) })));
      continue;
    }
    due.push(share);
    if (words && changes.writes && outlook.serving && share.carriesTraffic) {
      announce(agent, share, words, policy, context);
    } else diagnostics.announce(`${agent.name}: ${words || `notes which fields of its ${share.name} the stack sets`}.`);
    if (words && share.entries.some(({ inEtcd }) => inEtcd)) {
      diagnostics.skip(`what etcd holds for ${agent.name} now`, "that takes a pod; the step compares before it writes");
    }
  }

  const policyOf = (globals: AgentGlobalChange[]): Policy => {
    const own = policyForChange(
      policy,
      `${agent.name}-cluster-wide-${contentHash(globals.map(({ entries }) => entries))}`,
      context,
    );
    if (own.accepted?.length) announceLosses(own, [], context);
    return own;
  };
  const change = (globals: AgentGlobalChange[]): GlobalUpdate => ({
    agent: agent.name,
    globals: globals.map(({ name, entries, carriesTraffic }) => ({ name, entries, carriesTraffic })),
    policy: policyOf(globals),
    serving: outlook.serving,
    etcd: etcd && etcdWork(etcd, context),
  });
  const [before, after] = [
    due.filter(({ stage }) => stage === "before"),
    due.filter(({ stage }) => stage !== "before"),
  ];
  return {
    before: before.length > 0 || undo ? change(before) : undefined,
    after: after.length > 0 ? change(after) : undefined,
    postponed,
  };
}
