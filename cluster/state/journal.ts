// A rollout's progress, which lives in the cluster so that any later run can finish it or roll it back.
// Clusters hold this format.
import type { V1ConfigMap, V1DaemonSet, V1PodTemplateSpec } from "@kubernetes/client-node";
import { type Api, retryOnConflict, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { labels, systemNamespace } from "../names";
import type { Move } from "./change";
import { RecordStore } from "./records";

/** A node that does not run the DaemonSet's template yet. */
export interface OutdatedNode {
  readonly node: string;
  /** The agent's mode on the node. */
  readonly mode: string;
  /** The pod must restart even if its template is current, because its ConfigMap, token or files have changed. */
  readonly isStale?: boolean | undefined;
}

/** A node as it was before the rollout touched it. */
export interface PreviousNodeState extends OutdatedNode {
  /** The template hash of the node's pod, if it had one. */
  readonly hash?: string | undefined;
  /** The value of the handover's label. */
  readonly label?: string | undefined;
}

/** Whose address the far end sees: the sender's own, that of the sender's node, or another. */
export type Source = "own" | "node" | "other";

/** The checks that pass on a node, by key, each with the source address that it shows. Journals hold this format. */
export type Working = Readonly<Record<string, Source | true>>;

export interface Baseline {
  readonly node: string;
  /** The mandatory checks that failed on the node before the rollout. */
  readonly failed: readonly string[];
  /** An index into the rollout's `working`. Without it, only the mandatory checks are made. */
  readonly works?: number;
  /** The node runs a webhook without which no pod can start, so the node is changed late. */
  readonly hasWebhook?: boolean;
  /** This run could not check the node, and leaves it as it is. */
  readonly isSkipped?: boolean | undefined;
}

/** A rollout that is under way, and all that it takes to undo it. */
export interface Rollout {
  readonly id: string;
  /** The DaemonSet before the rollout. A handover may have none. */
  readonly origin?: V1DaemonSet | undefined;
  readonly originWasEdited: boolean;
  /** The pod templates that the nodes ran before the rollout, by hash. */
  readonly templates: Readonly<Record<string, V1PodTemplateSpec>>;
  readonly behindBefore: readonly OutdatedNode[];
  /** The revision that is being rolled out. */
  target: string;
  move: Move;
  /** One for each node that has passed the preflight. */
  baselines: readonly Baseline[];
  /** What worked before the rollout, once for all nodes that are alike. */
  working?: readonly Working[];
  /** The user checks that have failed since before the rollout. */
  failedChecks?: readonly string[];
  /** The nodes that were labelled to keep the DaemonSet off them. */
  labelled: readonly string[];
  /** Every node that has been touched, in order. */
  moved: readonly PreviousNodeState[];
  /** The moved nodes that are between two states, or have failed. */
  inFlight: readonly string[];
  /** The moved nodes that have passed the gate, but not yet the soak and the user checks. */
  soaking: readonly string[];
  /**
   * Why the last run has left the rollout unfinished. A run writes `interrupted` as it starts, and another word if it
   * ends by itself. Format 1 has none.
   */
  ending?: "interrupted" | "paused" | "staged" | "blocked";
  /** Every reachable node has passed. The rollout can still be rolled back until the run's last probe ends it. */
  isDone?: boolean | undefined;
}

/** A journal outlasts its rollout only while skipped nodes are outdated. */
export interface Journal {
  behind: readonly OutdatedNode[];
  rollout?: Rollout | undefined;
}

/** What a batch has changed in a journal. Advances are under the keys `advance-1` and on, beside the whole journal. */
export interface Advance {
  /** Added to the rollout's `moved`. */
  readonly moved: readonly PreviousNodeState[];
  readonly inFlight: readonly string[];
  /** No longer `behind`. */
  readonly passed: readonly string[];
  /** Added to the rollout's `soaking`. */
  readonly soaking: readonly string[];
}

export function advanced({ behind, rollout }: Journal, { moved, inFlight, passed, soaking }: Advance): Journal {
  return {
    behind: behind.filter(({ node }) => !passed.includes(node)),
    rollout: rollout && {
      ...rollout,
      moved: [...rollout.moved, ...moved],
      inFlight,
      soaking: [...rollout.soaking, ...soaking],
    },
  };
}

const journals = new RecordStore<Journal>("weft-rollout-", "journal.json", labels.journal);

export function nodesOf(entries: readonly { readonly node: string }[]): string[] {
  return entries.map(({ node }) => node);
}

export function journalAmong(configMaps: readonly V1ConfigMap[], agent: string): Journal {
  const stored = configMaps.find((each) => journals.findIn([each], agent));
  let journal = journals.findIn(configMaps, agent) ?? { behind: [] };
  for (let number = 1; ; number++) {
    const json = stored?.data?.[`advance-${number}`];
    if (json === undefined) return journal;
    journal = advanced(journal, JSON.parse(json) as Advance);
  }
}

export async function listJournals(api: Api): Promise<V1ConfigMap[]> {
  return (await api.list<V1ConfigMap>(paths.configMaps(systemNamespace), { labelSelector: labels.journal })).items;
}

export async function readJournal(api: Api, agent: string): Promise<Journal> {
  const stored = await api.find<V1ConfigMap>(journals.pathFor(agent));
  return journalAmong(stored ? [stored] : [], agent);
}

/** Replaces the ConfigMap, since an apply would leave the advances. Returns its `resourceVersion`, unless it is deleted. */
export async function saveJournal(api: Api, agent: string, journal: Journal): Promise<string | undefined> {
  if (!journal.rollout && journal.behind.length === 0) return journals.delete(api, agent).then(() => undefined);
  const configMap = journals.toConfigMap(journal, agent);
  const saved = await retryOnConflict(
    async () =>
      (await unlessStatus(api.replace(journals.pathFor(agent), configMap), 404)) ??
      api.create(paths.configMaps(systemNamespace), configMap),
  );
  return saved.metadata?.resourceVersion;
}

/** Fails with 409 unless the ConfigMap still has this `resourceVersion`. Returns the next one. */
export async function appendAdvance(
  api: Api,
  agent: string,
  resourceVersion: string,
  number: number,
  advance: Advance,
): Promise<string | undefined> {
  const patch = { metadata: { resourceVersion }, data: { [`advance-${number}`]: JSON.stringify(advance) } };
  return (await api.mergeBriefly(journals.pathFor(agent), patch)).metadata?.resourceVersion;
}

/** A node had no pod of the agent before the rollout if there was no DaemonSet, or a handover's label kept that off. */
export function hadPod({ origin }: Rollout, { label }: PreviousNodeState): boolean {
  return origin !== undefined && label !== "false";
}
