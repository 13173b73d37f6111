// A change that acts on the whole cluster at once: written, probed from every node, and taken back if it does harm.
import { Failure } from "../failure";
import { type Bench, withBench } from "../node-work";
import { describeByNode } from "../probe/verdict";
import { withOtherChanges } from "../rollout/messages";
import type { Policy } from "../rollout/policy";
import { ClusterCheck } from "../shared/check";
import { type Share, shelvesOf } from "../shared/entry";
import { reconcile, type Reconciliation } from "../shared/reconcile";
import { readRecord, saveRecord, type SharedRecord } from "../shared/record";
import { Stores } from "../shared/stores";
import { waitFor } from "../waiting";
import { count, listOf } from "../wording";
import type { StepContext } from "./context";
import type { EtcdWork } from "./etcd-data";

export interface SharedChange {
  readonly agent: string;
  readonly shares: readonly Share[];
  readonly policy: Policy;
  /** The pod network is in use, so there is traffic to compare. */
  readonly serving: boolean;
  readonly etcd: EtcdWork | undefined;
}

interface Work extends SharedChange {
  readonly bench: Bench;
  readonly stores: Stores;
}

type Plan = Reconciliation & { readonly share: Share };

async function makePlans({ shares, stores, policy, bench }: Work, { held }: SharedRecord): Promise<Plan[]> {
  const entries = shares.flatMap((share) => [...share.entries, ...(held[share.name] ?? []).map(({ entry }) => entry)]);
  let awaited: string[] = [];
  const look = async (): Promise<Plan[] | undefined> => {
    const stored = await stores.list(shelvesOf(entries));
    const plans = shares.map((share) => ({ ...reconcile(share.entries, held[share.name] ?? [], stored), share }));
    const objections = plans.flatMap((plan) => plan.objections).map(({ reason, remedy }) => `${reason}\n${remedy}`);
    if (objections.length > 0) throw new Failure(objections.join("\n"));
    awaited = plans.flatMap((plan) => plan.awaited);
    return awaited.length === 0 ? plans : undefined;
  };
  const plans = await waitFor(look, { timeoutMs: policy.nodeTimeoutMs, signal: bench.interrupted, everyMs: 1000 });
  if (!plans) throw new Failure(`${listOf(awaited)} did not appear in ${policy.nodeTimeoutMs / 1000} s.`);
  return plans;
}

/** Returns what went wrong. An interruption is thrown, and leaves the way back in the record. */
async function troubleWith({ interrupted }: Bench, work: () => Promise<void>): Promise<string | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    if (interrupted.aborted || !(error instanceof Failure)) throw error;
    return error.message;
  }
}

async function requireTraffic(check: ClusterCheck | undefined, soakMs?: number): Promise<void> {
  const failures = await check?.judge(soakMs);
  if (failures?.size) {
    throw new Failure(`Traffic fails on ${count(failures.size, "node")}.\n${describeByNode(failures)}`);
  }
}

async function takeBack({ agent, bench, stores }: Work, { held, undo = [] }: SharedRecord): Promise<void> {
  await stores.write(undo);
  await saveRecord(bench.context.api, agent, { held });
}

async function carryOut(work: Work, record: SharedRecord, plans: readonly Plan[], check?: ClusterCheck): Promise<void> {
  const { agent, bench, stores, policy } = work;
  const { api, report } = bench.context;
  const edits = plans.flatMap((plan) => plan.edits);
  const underWay = { held: record.held, undo: edits.map(({ undo }) => undo).reverse() };
  if (check && policy.gate === "traffic") report("sending traffic, to learn what works before the change");
  await check?.takeBaselines();
  bench.interrupted.throwIfAborted();
  await saveRecord(api, agent, underWay);

  for (const { words } of edits) report(words);
  const cause = await troubleWith(bench, async () => {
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
      `${heading}\nIt stays, as weft:rollout.onFailure asks. The next \`pulumi up\` first takes it back.`,
    );
  }
  const obstacle = await troubleWith(bench, async () => {
    await takeBack(work, underWay);
    await requireTraffic(check);
  });
  const outcome = `It was taken back${check?.nodes.length ? ", and traffic flows as it did before" : ""}.`;
  throw new Failure(
    `${heading}\n${obstacle === undefined ? outcome : `Taking it back has not mended that.\n${obstacle}`}`,
  );
}

function makeChange(outer: StepContext, change: SharedChange): Promise<void> {
  const { agent, policy, serving, etcd } = change;
  const timeoutMs = policy.nodeTimeoutMs;
  const { image, pullSecrets } = policy.probe;
  return withBench(outer, { image, pullSecrets, timeoutMs }, async (bench) => {
    const { api, report } = bench.context;
    const work = { ...change, bench, stores: new Stores(bench, { etcd, timeoutMs }) };
    const record = await readRecord(api, agent);
    if (record.undo) {
      // Nobody knows whether it did harm, and a baseline that is taken over it would excuse it.
      report("taking back the change that an earlier run left unfinished");
      const trouble = await troubleWith(bench, () => takeBack(work, record));
      if (trouble !== undefined) report(trouble);
    }

    const plans = await makePlans(work, record);
    const changing = plans.filter(({ edits }) => edits.length > 0);
    const isProbed =
      serving &&
      (policy.gate === "traffic" || Boolean(policy.checks?.length)) &&
      changing.some(({ share }) => share.carriesTraffic);
    const check = isProbed ? new ClusterCheck(bench, agent, policy) : undefined;
    try {
      if (changing.length > 0) await carryOut(work, record, changing, check);
    } finally {
      await check?.close();
    }
    const held = Object.fromEntries(plans.map((plan) => [plan.share.name, plan.held]));
    await saveRecord(api, agent, { held: { ...record.held, ...held } });
  });
}

export function changeShared(context: StepContext, change: SharedChange): Promise<void> {
  return withOtherChanges(context.api, undefined, () => makeChange(context, change));
}
