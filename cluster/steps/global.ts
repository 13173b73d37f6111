// A change that acts on the whole cluster at once: written, probed from every node, and rolled back if it does harm.
import type { StepContext } from "../api/client";
import { describeByNode, Failure } from "../failure";
import { reconcile, type Reconciliation } from "../global/reconcile";
import { Stores } from "../global/stores";
import { TrafficCheck } from "../global/traffic-check";
import type { EtcdWork } from "../nodes/etcd";
import { type JobContext, withJobs } from "../nodes/node-work";
import { withOtherChanges } from "../rollout/messages";
import type { Policy } from "../rollout/policy";
import { collectionsOf, type GlobalChange, type GlobalRecord, globalRecords } from "../state/global-objects";
import { waitFor } from "../waiting";
import { count, listOf } from "../wording";

export interface GlobalUpdate {
  readonly agent: string;
  readonly globals: readonly GlobalChange[];
  readonly policy: Policy;
  /** The pod network is in use, so there is traffic to compare. */
  readonly serving: boolean;
  readonly etcd: EtcdWork | undefined;
}

interface Work extends GlobalUpdate {
  readonly jobContext: JobContext;
  readonly stores: Stores;
}

type Plan = Reconciliation & { readonly group: GlobalChange };

async function makePlans({ globals, stores, policy, jobContext }: Work, { held }: GlobalRecord): Promise<Plan[]> {
  const entries = globals.flatMap((group) => [...group.entries, ...(held[group.name] ?? []).map(({ entry }) => entry)]);
  let awaited: string[] = [];
  const poll = async (): Promise<Plan[] | undefined> => {
    const live = await stores.list(collectionsOf(entries));
    const plans = globals.map((group) => ({ ...reconcile(group.entries, held[group.name] ?? [], live), group }));
    const conflicts = plans.flatMap((plan) => plan.conflicts).map(({ reason, remedy }) => `${reason}\n${remedy}`);
    if (conflicts.length > 0) throw new Failure(conflicts.join("\n"));
    awaited = plans.flatMap((plan) => plan.awaited);
    return awaited.length === 0 ? plans : undefined;
  };
  const plans = await waitFor(poll, { timeoutMs: policy.nodeTimeoutMs, signal: jobContext.interrupted, everyMs: 1000 });
  if (!plans) throw new Failure(`${listOf(awaited)} did not appear in ${policy.nodeTimeoutMs / 1000} s.`);
  return plans;
}

/** Returns the message of a failure. An interruption is thrown, and leaves the undo writes in the record. */
async function errorOf({ interrupted }: JobContext, work: () => Promise<void>): Promise<string | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (interrupted.aborted || !(error instanceof Failure)) throw error;
    return error.message;
  }
}

async function requireTraffic(check: TrafficCheck | undefined, soakMs?: number): Promise<void> {
  const failures = await check?.judge(soakMs);
  if (failures?.size) {
    throw new Failure(`Traffic fails on ${count(failures.size, "node")}.\n${describeByNode(failures)}`);
  }
}

async function rollBack({ agent, jobContext, stores }: Work, { held, undo = [] }: GlobalRecord): Promise<void> {
  await stores.write(undo);
  await globalRecords.save(jobContext.context.api, { held }, agent);
}

async function execute(work: Work, record: GlobalRecord, plans: readonly Plan[], check?: TrafficCheck): Promise<void> {
  const { agent, jobContext, stores, policy } = work;
  const { api, report } = jobContext.context;
  const edits = plans.flatMap((plan) => plan.edits);
  const underWay = { held: record.held, undo: edits.map(({ undo }) => undo).reverse() };
  if (check && policy.gate === "traffic") report("sending traffic, to learn what works before the change");
  await check?.takeBaselines();
  jobContext.interrupted.throwIfAborted();
  await globalRecords.save(api, underWay, agent);

  for (const { words } of edits) report(words);
  const cause = await errorOf(jobContext, async () => {
    await stores.write(edits.map(({ write }) => write));
    await requireTraffic(check, policy.soakMs);
  });
  if (cause === undefined) {
    if (check?.nodes.length) report(`traffic is no worse on ${listOf(check.nodes)}`);
    return;
  }
  const heading = `The cluster-wide change to ${agent} failed.\n${cause}`;
  if (policy.onFailure === "pause") {
    throw new Failure(
      `${heading}\nIt stays, as weft:rollout.onFailure asks. The next \`pulumi up\` first rolls it back.`,
    );
  }
  const rollbackError = await errorOf(jobContext, async () => {
    await rollBack(work, underWay);
    await requireTraffic(check);
  });
  const outcome = `It was rolled back${check?.nodes.length ? ", and traffic flows as it did before" : ""}.`;
  throw new Failure(
    `${heading}\n${rollbackError === undefined ? outcome : `Rolling it back has not fixed that.\n${rollbackError}`}`,
  );
}

async function makeChange(jobContext: JobContext, change: GlobalUpdate): Promise<void> {
  const { agent, policy, serving, etcd } = change;
  const { api, report } = jobContext.context;
  const work = { ...change, jobContext, stores: new Stores(jobContext, { etcd, timeoutMs: policy.nodeTimeoutMs }) };
  const record = (await globalRecords.read(api, agent)) ?? { held: {} };
  if (record.undo) {
    // The unfinished change may have done harm, which a new baseline would hide.
    report("rolling back the change that an earlier run left unfinished");
    const error = await errorOf(jobContext, () => rollBack(work, record));
    if (error !== undefined) report(error);
  }

  const plans = await makePlans(work, record);
  const changing = plans.filter(({ edits }) => edits.length > 0);
  const isProbed =
    serving &&
    (policy.gate === "traffic" || Boolean(policy.checks?.length)) &&
    changing.some(({ group }) => group.carriesTraffic);
  const check = isProbed ? new TrafficCheck(jobContext, agent, policy) : undefined;
  try {
    if (changing.length > 0) await execute(work, record, changing, check);
  } finally {
    await check?.close();
  }
  const held = Object.fromEntries(plans.map((plan) => [plan.group.name, plan.held]));
  await globalRecords.save(api, { held: { ...record.held, ...held } }, agent);
}

export function changeShared(outer: StepContext, change: GlobalUpdate): Promise<void> {
  const options = { ...change.policy.probe, timeoutMs: change.policy.nodeTimeoutMs };
  return withOtherChanges(outer.api, undefined, () => withJobs(outer, options, (each) => makeChange(each, change)));
}
