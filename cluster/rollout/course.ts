// What a step does with a rollout, and what it does when that fails.
import { AgentPods } from "../agent-pods";
import { agentOf } from "../agents";
import { Failure } from "../failure";
import { describeByNode, type Failures, failuresDetailed } from "../probe/verdict";
import { count } from "../wording";
import type { Change } from "./change";
import { abandon, complete, withdraw } from "./closing";
import { nodesOf, saveJournal } from "./journal";
import { type LiveSite, openSite, type Tools } from "./live-site";
import { describePause, describeRetreat } from "./messages";
import { isHeldBack, type Opening, reckonBehind, writeChange } from "./opening";
import { preflight } from "./preflight";
import { Halted, progressOf, recheck, skipUnchecked, walk } from "./walk";
import { type Retreat, walkBack } from "./walk-back";

interface Setback {
  readonly cause: string;
  readonly nodes: readonly string[];
  /** Nothing speaks against the nodes that have been changed. */
  readonly isHalt?: boolean;
}

/** An error that is no node's fault is a setback too. An interruption is not. */
async function setbackOf(signal: AbortSignal, work: () => Promise<Setback | undefined>): Promise<Setback | undefined> {
  try {
    return await work();
  } catch (error) {
    if (signal.aborted || !(error instanceof Failure)) throw error;
    return { cause: error.message, nodes: [], isHalt: error instanceof Halted };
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
  const setback = await setbackOf(site.signal, async () => {
    await site.parts.traffic.pods.close();
    await abandon(site.parts);
    return undefined;
  });
  return { ...retreat, obstacle: retreat.obstacle ?? setback?.cause };
}

/** A node that has failed after it had passed is unsettled again, or the next run would go on from it. */
async function pause(site: LiveSite, failed: readonly string[]): Promise<string> {
  const { journal } = site;
  const { rollout } = journal;
  const again = rollout.moved.filter(({ node }) => failed.includes(node) && !rollout.inFlight.includes(node));
  journal.behind = [...journal.behind, ...again.map(({ node }) => ({ node, mode: rollout.move.mode }))];
  rollout.inFlight = [...rollout.inFlight, ...nodesOf(again)];
  await site.save();
  return describePause(nodesOf(rollout.moved));
}

async function fail(site: LiveSite, { cause, nodes }: Setback): Promise<never> {
  const { policy, rollout, pods } = site.parts;
  const outcome =
    policy.onFailure === "pause" && rollout.moved.length > 0
      ? await pause(site, nodes)
      : describeRetreat(pods.agent.name, await takeBack(site, nodes), rollout);
  throw new Failure(`${cause}\n${outcome}`);
}

function hasPassedAnywhere({ journal: { behind, rollout } }: LiveSite): boolean {
  const waiting = new Set([...nodesOf(behind), ...rollout.soaking]);
  return rollout.moved.some(({ node }) => !waiting.has(node));
}

/** An interrupted step rolls back a change that no node has passed. Any other is left for the next run to decide on. */
async function unlessInterrupted<T>(site: LiveSite, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { parts } = site;
    const { rollout, pods, lockLost } = parts;
    if (!site.signal.aborted || lockLost.aborted || hasPassedAnywhere(site)) throw error;
    site.report("interrupted before any node has passed; taking the change back");
    const retreat = await takeBack(await openSite({ ...parts, interrupted: lockLost }, pods.agent.daemonSet), []);
    throw new Failure(`The step was interrupted.\n${describeRetreat(pods.agent.name, retreat, rollout)}`);
  }
}

/**
 * Finds out which nodes are due and whether they are fit, and only then writes a new template, since any pod that is
 * replaced from then on starts from it. Returns nothing if the template is held back.
 */
export async function prepare(
  tools: Tools,
  change: Change,
  opening: Opening,
  lastWave: number,
): Promise<LiveSite | undefined> {
  const { context, journal, rollout, interrupted } = tools;
  const live = agentOf(opening.daemonSet);
  const isDue = (name: string): boolean => journal.behind.some(({ node }) => node === name);
  const write = async (): Promise<LiveSite> => {
    try {
      const written = await openSite(tools, await writeChange(tools, change, opening));
      journal.behind = reckonBehind(journal, opening, written.parts.pods, written.hash);
      await written.save();
      return written;
    } catch (error) {
      // If this fails too, the journal has the way back.
      if (live) await withdraw(tools, change.agent, opening).catch(() => undefined);
      throw error;
    }
  };
  // Writing the template that the DaemonSet has anyway only undoes an edit, and shows which pods are due.
  const early = live?.revision === rollout.target ? await write() : undefined;
  const check = (): Promise<Setback | undefined> =>
    setbackOf(interrupted, async () => {
      const pods = early?.parts.pods ?? (live && (await AgentPods.follow(context, live)));
      const unchecked = await preflight(tools, change, pods);
      const canTest = rollout.baselines.some(({ node }) => !unchecked.has(node) && isDue(node));
      if (!early && unchecked.size > 0 && !canTest) {
        return { cause: `${change.agent} cannot be checked on any node.\n${describeByNode(unchecked)}`, nodes: [] };
      }
      skipUnchecked({ journal: { ...journal, rollout }, report: context.report }, unchecked);
      return undefined;
    });
  const setback = await (early ? unlessInterrupted(early, check) : check());

  if (!setback) {
    interrupted.throwIfAborted();
    if (!early && !isHeldBack(change, lastWave, live !== undefined)) return write();
    await saveJournal(context.api, change.agent, journal);
    return early;
  }
  if (live && rollout.inFlight.length > 0) return fail(early ?? (await openSite(tools, live.daemonSet)), setback);
  if (early && rollout.moved.length === 0) return fail(early, setback);
  // Nothing speaks against the nodes that an earlier run has changed.
  if (early) await withdraw(tools, change.agent, opening);
  const state = rollout.moved.length > 0 ? "the rollout stands where it stood" : "the change was not written";
  throw new Failure(`${setback.cause}\nNo pod was stopped, and ${state}.`);
}

async function walkToEnd(site: LiveSite, number: number, isLast: boolean): Promise<Setback | undefined> {
  const { rollout, pods } = site.parts;
  let failures = await walk(site, number);
  if (failures.size === 0 && number > 0 && (isLast || progressOf(site).pending.length === 0)) {
    const { done } = progressOf(site);
    if (
      !hasPassedAnywhere(site) &&
      site.journal.behind.length > 0 &&
      agentOf(rollout.origin)?.revision !== rollout.target
    ) {
      return { cause: `No node could take the change to ${pods.agent.name}, so nothing has tested it.`, nodes: [] };
    }
    if (done.length > 0 && site.policy.gate === "traffic") site.report(`checking ${count(done.length, "node")} again`);
    failures = await recheck(site);
  }
  if (failures.size === 0) return undefined;
  const heading = `The change to ${pods.agent.name} failed on ${count(failures.size, "node")}.`;
  return { cause: `${heading}\n${describeByNode(await withLogs(site, failures))}`, nodes: [...failures.keys()] };
}

/** @param isLast No other wave follows in this run. */
export async function runWave(site: LiveSite, number: number, isLast: boolean): Promise<void> {
  const { rollout, pods, traffic } = site.parts;
  await unlessInterrupted(site, async () => {
    const setback = await setbackOf(site.signal, () => walkToEnd(site, number, isLast));
    if (setback?.isHalt && hasPassedAnywhere(site)) {
      throw new Failure(
        `${setback.cause}\nThe rollout stands where it is, and the next \`pulumi up\` goes on with it.`,
      );
    }
    if (setback) await fail(site, setback);
  });

  const { pending } = progressOf(site);
  const isDone = pending.length + rollout.soaking.length === 0 && (number > 0 || rollout.moved.length === 0);
  if (isLast || isDone) await traffic.pods.close();
  if (!isDone) {
    site.report(`${count(pending.length, "node")} to go after wave ${number}`);
  } else if (rollout.move.removes || rollout.moved.length === 0) {
    await complete(site.parts, pods.agent, site.journal);
  } else {
    rollout.isDone = true;
    await site.save();
  }
}
