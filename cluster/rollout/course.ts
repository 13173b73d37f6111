// What a step does with a rollout, and what it does when that fails.
import { agentOf } from "../agents";
import { Failure } from "../failure";
import { describeByNode, type Failures, failuresDetailed } from "../probe/verdict";
import { count } from "../wording";
import type { Change } from "./change";
import { abandon, complete, withdraw } from "./closing";
import { nodesOf } from "./journal";
import type { LiveSite } from "./live-site";
import { describePause, describeRetreat } from "./messages";
import { type Opening, reckonBehind } from "./opening";
import { preflight } from "./preflight";
import { progressOf, walk } from "./walk";
import { type Retreat, walkBack } from "./walk-back";

interface Setback {
  readonly cause: string;
  readonly nodes: readonly string[];
}

/** An error that is no node's fault is a setback too. An interruption is not: the next run decides which way to go. */
async function setbackOf({ signal }: LiveSite, work: () => Promise<Setback | undefined>): Promise<Setback | undefined> {
  try {
    return await work();
  } catch (error) {
    if (signal.aborted || !(error instanceof Failure)) throw error;
    return { cause: error.message, nodes: [] };
  }
}

async function withLogs({ parts: { pods } }: LiveSite, failures: Failures): Promise<Failures> {
  const detailed = new Map(failures);
  for (const [node, reason] of [...failures].slice(0, failuresDetailed)) {
    detailed.set(node, await pods.withLog(node, reason));
  }
  return detailed;
}

export async function takeBack(site: LiveSite, failed: readonly string[]): Promise<Retreat> {
  const { rollout, pods } = site.parts;
  // A pod that started for any other reason during the rollout, as on a new node, has the change too.
  const touched = new Set(nodesOf(rollout.moved));
  const mode = agentOf(rollout.origin)?.settings.mode ?? "";
  const isStray = (node: string): boolean => !touched.has(node) && !((pods.hashOn(node) ?? "") in rollout.templates);
  const strays = rollout.origin ? pods.nodes.filter(isStray) : [];
  rollout.moved = [...rollout.moved, ...strays.map((node) => site.mover.describe({ node, mode }))];

  const retreat = await walkBack(site, failed);
  const setback = await setbackOf(site, async () => {
    await site.traffic.close();
    await abandon(site.parts);
    return undefined;
  });
  return { ...retreat, obstacle: retreat.obstacle ?? setback?.cause };
}

async function fail(site: LiveSite, { cause, nodes }: Setback): Promise<never> {
  const { policy, rollout, pods } = site.parts;
  const outcome =
    policy.onFailure === "pause" && rollout.moved.length > 0
      ? describePause(nodesOf(rollout.moved))
      : describeRetreat(pods.agent.name, await takeBack(site, nodes), rollout);
  throw new Failure(`${cause}\n${outcome}`);
}

/** Finds out which nodes are due, and whether they are fit for the change. */
export async function prepare(site: LiveSite, change: Change, opening: Opening): Promise<void> {
  const { journal, parts } = site;
  journal.behind = reckonBehind(journal, opening, parts.pods, site.hash);
  const setback = await setbackOf(site, async () => {
    const unfit = await preflight(parts, change, journal, site.traffic);
    return unfit.size > 0
      ? { cause: `${change.agent} cannot be changed.\n${describeByNode(unfit)}`, nodes: [] }
      : undefined;
  });
  if (!setback) return site.save();

  const { moved, inFlight } = journal.rollout;
  if (moved.length === 0 || inFlight.length > 0) return fail(site, setback);
  // Nothing speaks against the nodes that an earlier run has changed.
  await withdraw(parts, opening);
  throw new Failure(`${setback.cause}\nNo pod was stopped, and the rollout stands where it stood.`);
}

export async function runWave(site: LiveSite, number: number): Promise<void> {
  const { rollout, pods } = site.parts;
  const setback = await setbackOf(site, async () => {
    const failures = await walk(site, number);
    if (failures.size === 0) return undefined;
    const heading = `The change to ${pods.agent.name} failed on ${count(failures.size, "node")}.`;
    return { cause: `${heading}\n${describeByNode(await withLogs(site, failures))}`, nodes: [...failures.keys()] };
  });
  if (setback) return fail(site, setback);

  await site.traffic.close();
  const { pending } = progressOf(site);
  if (pending.length + rollout.soaking.length === 0) await complete(site.parts, site.journal);
  else site.report(`${count(pending.length, "node")} to go after wave ${number}`);
}
