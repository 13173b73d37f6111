// Which of an agent's cluster-wide changes a run makes, and when.
import { paths } from "../../cluster/api/paths";
import type { Facts } from "../../cluster/facts";
import { type Json, patched } from "../../cluster/json";
import type { Policy } from "../../cluster/rollout/policy";
import type { Entry, Held, Stored } from "../../cluster/shared/entry";
import { reconcile } from "../../cluster/shared/reconcile";
import { recordAmong } from "../../cluster/shared/record";
import type { SharedChange } from "../../cluster/steps/shared";
import { listOf } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { etcdWork } from "../etcd/plan";
import { contentHash, stableJson } from "../kube/hashes";
import type { Agent, AgentShare } from "./agent";
import { announceLosses, policyForChange } from "./policy";

export interface SharesPlan {
  readonly before: SharedChange | undefined;
  readonly after: SharedChange | undefined;
  /** The entries whose change is put off, as they were last applied. */
  readonly postponed: readonly { readonly wanted: Entry; readonly applied: Json | undefined }[];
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
function presumed(held: readonly Held[]): Stored[] {
  return held
    .filter(({ entry }) => entry.inEtcd)
    .map(({ entry, name, spec }) => ({ ...entry, name, object: patched({ spec }, entry.fields) }));
}

function storedNodes({ nodes }: Facts): Stored[] {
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
function changesOf(share: AgentShare, held: readonly Held[], { facts, findings }: Survey): Changes | undefined {
  const entries = share.entries.map((entry) =>
    entry.inEtcd && entry.required ? { ...entry, required: undefined, blank: undefined } : entry,
  );
  const outcome = reconcile(entries, held, [...(facts.shared ?? []), ...storedNodes(facts), ...presumed(held)]);
  for (const objection of outcome.objections) findings.refuse({ path: share.path, ...objection });
  const words = [
    ...outcome.edits.map((edit) => edit.words),
    ...outcome.awaited.map((title) => `${title} is looked for`),
  ];
  const claims = (all: readonly Held[]): string => stableJson(all.map(({ entry, name }) => [name, entry.fields]));
  // What is required is only compared; anything else that is awaited is written once it is there.
  const writes = outcome.edits.length > 0 || share.entries.some(({ required }) => !required);
  return words.length > 0 || claims(outcome.held) !== claims(held) ? { words, writes } : undefined;
}

/** Dropping the line of an object that Weft made deletes that, so people expect it of one that Weft found too. */
function warnOfKept({ entries, path }: AgentShare, held: readonly Held[], { findings }: Survey): void {
  const kept = held.filter(
    ({ entry, created }) =>
      entry.onDrop === "delete" && !created && !entries.some(({ title }) => title === entry.title),
  );
  for (const { entry } of kept) {
    findings.warn(`${path} no longer has ${entry.title}. It stays, since Weft did not make it: delete it yourself.`);
  }
}

function reasonToWait({ stage }: AgentShare, { stopped, skipped }: Outlook): string | undefined {
  if (stage !== "before" && stopped) return "the rollout's last wave";
  return stage === "afterAll" && skipped.length > 0 ? listOf(skipped) : undefined;
}

function announce(agent: Agent, share: AgentShare, words: string, policy: Policy, { findings }: Survey): void {
  const check = policy.gate === "traffic" ? "; then every node is probed, and a failure takes it back" : "";
  findings.warn(
    `${agent.name}, on the whole cluster at once: ${words}${share.effect ? `; ${share.effect}` : ""}${check}.`,
  );
  if (!check) findings.skip("traffic after a cluster-wide change", "weft:rollout.gate is readiness");
}

export function planShares(agent: Agent, outlook: Outlook, policy: Policy, survey: Survey): SharesPlan {
  const { facts, findings, etcd } = survey;
  const { held, undo } = recordAmong(facts.configMaps, agent.name);
  const due: AgentShare[] = [];
  const postponed: SharesPlan["postponed"][number][] = [];
  if (undo) findings.warn(`${agent.name}: an unfinished cluster-wide change is first taken back.`);

  for (const share of agent.shares ?? []) {
    const earlier = held[share.name] ?? [];
    const changes = changesOf(share, earlier, survey) ?? (undo && { words: [], writes: false });
    if (!changes) continue;
    warnOfKept(share, earlier, survey);
    const [words, obstacle] = [listOf(changes.words, "; "), reasonToWait(share, outlook)];
    if (obstacle) {
      if (words) findings.announce(`${agent.name}: put off until ${obstacle} is done: ${words}.`);
      const applied = ({ name }: Entry): Json | undefined => earlier.find((each) => each.name === name)?.entry.fields;
      postponed.push(...share.entries.map((wanted) => ({ wanted, applied: applied(wanted) })));
      continue;
    }
    due.push(share);
    if (words && changes.writes && outlook.serving && share.carriesTraffic) {
      announce(agent, share, words, policy, survey);
    } else findings.announce(`${agent.name}: ${words || `notes which fields of its ${share.name} the stack sets`}.`);
    if (words && share.entries.some(({ inEtcd }) => inEtcd)) {
      findings.skip(`what etcd holds for ${agent.name} now`, "that takes a pod; the step compares before it writes");
    }
  }

  const policyOf = (shares: AgentShare[]): Policy => {
    const own = policyForChange(
      policy,
      `${agent.name}-cluster-wide-${contentHash(shares.map(({ entries }) => entries))}`,
      survey,
    );
    if (own.accepted?.length) announceLosses(own, [], survey);
    return own;
  };
  const change = (shares: AgentShare[]): SharedChange => ({
    agent: agent.name,
    shares: shares.map(({ name, entries, carriesTraffic }) => ({ name, entries, carriesTraffic })),
    policy: policyOf(shares),
    serving: outlook.serving,
    etcd: etcd && etcdWork(etcd, survey),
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
