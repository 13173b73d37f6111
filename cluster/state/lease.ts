// Reading the Lease that lets only one run at a time work on the nodes. nodes/lock.ts takes and releases it.
import { type Api, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { systemNamespace } from "../names";

export interface Lease {
  readonly metadata: { name: string; labels?: Record<string, string>; resourceVersion?: string };
  readonly spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export const leaseName = "weft";
export const leasePath = paths.leases(systemNamespace, leaseName);
export const leaseSeconds = 15;

function ageMs(api: Api, lease: Lease | undefined): number {
  return api.serverTime() - Date.parse(lease?.spec.renewTime ?? "");
}

export function hasExpired(api: Api, lease: Lease | undefined): boolean {
  return !(ageMs(api, lease) < leaseSeconds * 1000);
}

/** The run that holds the lock, or that died without releasing it. */
export interface LockState {
  readonly holder: string;
  readonly renewed: string;
  /** The holder has stopped renewing the Lease, so the next run takes it. */
  readonly stale: boolean;
}

export async function readLock(api: Api): Promise<LockState | undefined> {
  const lease = await api.find<Lease>(leasePath);
  const { holderIdentity, renewTime: renewed = "" } = lease?.spec ?? {};
  const holder = holderIdentity || "a machine that is between two waves";
  // Steps use the API server's clock, so a renewal in the future is no running step's.
  return lease && { holder, renewed, stale: hasExpired(api, lease) || ageMs(api, lease) < -leaseSeconds * 1000 };
}

/** Whether a step is at work, or has ended without cleaning up. False if the Lease may not be read. */
export async function isLockHeld(api: Api): Promise<boolean> {
  return (await unlessStatus(readLock(api), 403)) !== undefined;
}
