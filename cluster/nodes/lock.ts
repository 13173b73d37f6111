import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { type Api, type StepContext, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { managedByWeft, systemNamespace } from "../names";
import { hasExpired, type Lease, leaseName, leasePath, leaseSeconds } from "../state/lease";
import { waitFor } from "../waiting";
import { removeLeftovers } from "./temporary-objects";

const renewEveryMs = 3000;
const acquireTimeoutMs = 10 * 60_000;

/** Takes or renews the Lease, unless it has changed since `current` was read. */
async function write(api: Api, holder: string, current: Lease | undefined): Promise<boolean> {
  const renewTime = new Date(api.serverTime()).toISOString().replace("Z", "000Z");
  const lease: Lease = {
    metadata: { ...current?.metadata, name: leaseName, labels: managedByWeft },
    spec: { holderIdentity: holder, leaseDurationSeconds: leaseSeconds, renewTime },
  };
  const writing = current ? api.replace(leasePath, lease) : api.create(paths.leases(systemNamespace), lease);
  return (await unlessStatus(writing, 404, 409)) !== undefined;
}

async function acquire({ api, signal, report }: StepContext, holder: string): Promise<void> {
  let otherHolder: string | undefined;
  let seen: { readonly renewed: string | undefined; readonly at: number } | undefined;
  /** A Lease that stops changing has no live holder, whatever its `renewTime` says. */
  const isUnchanging = ({ spec: { renewTime: renewed } }: Lease): boolean => {
    if (!seen || seen.renewed !== renewed) seen = { renewed, at: Date.now() };
    return Date.now() - seen.at > leaseSeconds * 1000;
  };
  const tryOnce = async (): Promise<boolean> => {
    const lease = await api.find<Lease>(leasePath);
    if (
      !lease?.spec.holderIdentity ||
      lease.spec.holderIdentity === holder ||
      hasExpired(api, lease) ||
      isUnchanging(lease)
    ) {
      return write(api, holder, lease);
    }
    if (otherHolder !== lease.spec.holderIdentity) report(`waiting for another run, on ${lease.spec.holderIdentity}`);
    otherHolder = lease.spec.holderIdentity;
    return false;
  };
  if (!(await waitFor(tryOnce, { timeoutMs: acquireTimeoutMs, signal, everyMs: 500 }))) {
    throw new Failure(
      `Another run of Weft is still working on this cluster, on ${otherHolder ?? "another machine"}.\n` +
        "Wait for it or end that process, and run `pulumi up` again. `weft status` shows how far it has come.",
    );
  }
}

async function keepRenewing(api: Api, holder: string, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(renewEveryMs, undefined, { signal });
    const lease = await api.find<Lease>(leasePath);
    if (lease?.spec.holderIdentity !== holder) {
      throw new Failure("Another run has taken this run's lock on the cluster.");
    }
    await write(api, holder, lease);
  }
}

/**
 * Runs `work` while no other step of any run does. The lock of a run that died expires in seconds. The Lease stays as
 * long as any temporary object of the step may, which tells the next run to clean up.
 * @param keepsObjects The work leaves pods for the next step, so the Lease stays, with no holder.
 */
export async function withLock<T>(
  context: StepContext,
  work: (context: StepContext, lost: AbortSignal) => Promise<T>,
  keepsObjects = false,
): Promise<T> {
  const { api } = context;
  const holder = `${hostname()} (process ${process.pid}, ${randomBytes(3).toString("hex")})`;
  await acquire(context, holder);

  const held = new AbortController();
  const renewing = keepRenewing(api, holder, held.signal).catch((error: unknown) => held.abort(error));
  let hasSucceeded = false;
  try {
    const result = await work({ ...context, signal: AbortSignal.any([context.signal, held.signal]) }, held.signal);
    hasSucceeded = true;
    return result;
  } finally {
    held.abort();
    await renewing;
    // If this fails the lock expires, and the outcome of the work matters more.
    await release(api, holder, hasSucceeded && !context.signal.aborted, keepsObjects).catch(() => undefined);
  }
}

async function release(api: Api, holder: string, hasSucceeded: boolean, keepsObjects: boolean): Promise<void> {
  const lease = await api.find<Lease>(leasePath);
  if (lease?.spec.holderIdentity !== holder) return;
  if (!hasSucceeded) await removeLeftovers(api);
  if (hasSucceeded && keepsObjects) await write(api, "", lease);
  else await api.delete(leasePath, {}, { resourceVersion: lease.metadata.resourceVersion });
}
