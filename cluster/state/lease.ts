// The Lease that lets only one run at a time work on the nodes.
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { hasStatus } from "../api/transport";
import { systemNamespace } from "../names";

export interface Lease {
  readonly metadata: { name: string; labels?: Record<string, string>; resourceVersion?: string };
  readonly spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export const leaseName = "weft";
export const leasePath = paths.leases(systemNamespace, leaseName);
export const leaseSeconds = 15;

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

export function hasExpired(api: Api, lease: Lease | undefined): boolean {
  return !(ageOf(api, lease) < leaseSeconds * 1000);
}

export async function readLock(api: Api): Promise<LockState | undefined> {
  const lease = await api.find<Lease>(leasePath);
  const { holderIdentity, renewTime: renewed = "" } = lease?.spec ?? {};
  const holder =
    holderIdentity === undefined || holderIdentity === "" ? "a machine that is between two waves" : holderIdentity;
  // A step goes by the API server's clock, and so never renews it in the future.
  return lease && { holder, renewed, stale: hasExpired(api, lease) || ageOf(api, lease) < -leaseSeconds * 1000 };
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
