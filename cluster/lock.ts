import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { type Api, hasStatus } from "./api/client";
import { paths } from "./api/paths";
import { Failure } from "./failure";
import { removeLeftovers } from "./leftovers";
import { managedByWeft, systemNamespace } from "./marks";
import type { StepContext } from "./steps/context";
import { waitFor } from "./waiting";

interface Lease {
  readonly metadata: { name: string; labels?: Record<string, string>; resourceVersion?: string };
  readonly spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

const name = "weft";
const path = paths.leases(systemNamespace, name);
const durationSeconds = 15;
const renewEveryMs = 3000;
const queueMs = 10 * 60_000;

/** Who has the lock, or had it and never let go. */
export interface LockState {
  readonly holder: string;
  readonly renewed: string;
  /** Its holder has stopped renewing it, so the next run takes it. */
  readonly stale: boolean;
}

/** How long ago it says that it was renewed. */
function ageOf(api: Api, lease: Lease | undefined): number {
  return api.serverTime() - Date.parse(lease?.spec.renewTime ?? "");
}

function hasExpired(api: Api, lease: Lease | undefined): boolean {
  return !(ageOf(api, lease) < durationSeconds * 1000);
}

export async function readLock(api: Api): Promise<LockState | undefined> {
  const lease = await api.find<Lease>(path);
  const { holderIdentity, renewTime: renewed = "" } = lease?.spec ?? {};
  const holder =
    holderIdentity === undefined || holderIdentity === "" ? "a machine that is between two waves" : holderIdentity;
  // A step goes by the API server's clock, and so never renews it in the future.
  return lease && { holder, renewed, stale: hasExpired(api, lease) || ageOf(api, lease) < -durationSeconds * 1000 };
}

/** Whether a step is at work, or has ended without cleaning up. A role that may not look is no obstacle. */
export async function isLockHeld(api: Api): Promise<boolean> {
  try {
    return (await readLock(api)) !== undefined;
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}

/** Takes or renews the Lease, unless it has changed since `current` was read. */
async function write(api: Api, holder: string, current: Lease | undefined): Promise<boolean> {
  const renewTime = new Date(api.serverTime()).toISOString().replace("Z", "000Z");
  const lease: Lease = {
    metadata: { ...current?.metadata, name, labels: managedByWeft },
    spec: { holderIdentity: holder, leaseDurationSeconds: durationSeconds, renewTime },
  };
  try {
    await (current ? api.replace(path, lease) : api.create(paths.leases(systemNamespace), lease));
    return true;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return false;
    throw error;
  }
}

async function acquire({ api, signal, report }: StepContext, holder: string): Promise<void> {
  let rival: string | undefined;
  let seen: { readonly renewed: string | undefined; readonly at: number } | undefined;
  /** Whatever time it gives, a Lease that does not change has no living holder. */
  const standsStill = ({ spec: { renewTime: renewed } }: Lease): boolean => {
    if (!seen || seen.renewed !== renewed) seen = { renewed, at: Date.now() };
    return Date.now() - seen.at > durationSeconds * 1000;
  };
  const tryOnce = async (): Promise<boolean> => {
    const lease = await api.find<Lease>(path);
    if (
      !lease?.spec.holderIdentity ||
      lease.spec.holderIdentity === holder ||
      hasExpired(api, lease) ||
      standsStill(lease)
    ) {
      return write(api, holder, lease);
    }
    if (rival !== lease.spec.holderIdentity) report(`waiting for another run, on ${lease.spec.holderIdentity}`);
    rival = lease.spec.holderIdentity;
    return false;
  };
  if (!(await waitFor(tryOnce, { timeoutMs: queueMs, signal, everyMs: 500 }))) {
    throw new Failure(
      `Another run of Weft is still working on this cluster, on ${rival ?? "another machine"}.\n` +
        "Wait for it or end that process, and run `pulumi up` again. `weft status` shows how far it has come.",
    );
  }
}

async function keepRenewing(api: Api, holder: string, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(renewEveryMs, undefined, { signal });
    const lease = await api.find<Lease>(path);
    if (lease?.spec.holderIdentity !== holder) {
      throw new Failure("Another run has taken this run's lock on the cluster.");
    }
    await write(api, holder, lease);
  }
}

/**
 * Runs `work` while no other step of any run does. The lock of a run that died expires in seconds. Its Lease stays for
 * as long as anything else of the step may, which is how the next run knows to sweep up.
 * @param passesOn The work leaves pods for the next step, so the Lease stays, with no holder.
 */
export async function withLock<T>(
  context: StepContext,
  work: (context: StepContext, lost: AbortSignal) => Promise<T>,
  passesOn = false,
): Promise<T> {
  const { api } = context;
  const holder = `${hostname()} (process ${process.pid}, ${randomBytes(3).toString("hex")})`;
  await acquire(context, holder);

  const held = new AbortController();
  const renewing = keepRenewing(api, holder, held.signal).catch((error: unknown) => held.abort(error));
  let isTidy = false;
  try {
    const result = await work({ ...context, signal: AbortSignal.any([context.signal, held.signal]) }, held.signal);
    isTidy = true;
    return result;
  } finally {
    held.abort();
    await renewing;
    // If this fails the lock expires, and the outcome of the work matters more.
    await release(api, holder, isTidy && !context.signal.aborted, passesOn).catch(() => undefined);
  }
}

async function release(api: Api, holder: string, isTidy: boolean, passesOn: boolean): Promise<void> {
  const lease = await api.find<Lease>(path);
  if (lease?.spec.holderIdentity !== holder) return;
  if (!isTidy) await removeLeftovers(api);
  if (isTidy && passesOn) await write(api, "", lease);
  else await api.delete(path, {}, { resourceVersion: lease.metadata.resourceVersion });
}
