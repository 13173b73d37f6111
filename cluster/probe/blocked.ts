// Tells a probe that is blocked by admission, a NetworkPolicy or a firewall from one that finds a fault.
import type { V1NetworkPolicy } from "@kubernetes/client-node";
import { type Api, hasStatus } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { labels } from "../names";
import { newTemporaryObjects, temporaryMetadata } from "../nodes/temporary-objects";
import { matchesSelector } from "../state/placement";
import { listOf } from "../wording";
import { type CheckResult, hasPassed } from "./checks";
import { ports } from "./objects";

export class ProbeBlocked extends Failure {
  constructor(
    namespace: string,
    readonly reason: string,
  ) {
    super(
      `The probe is blocked in namespace ${namespace}: ${reason}\n` +
        "Set weft:rollout.probe.namespace to one where its pods may run and talk, " +
        "or weft:rollout.gate to readiness to go without it.",
    );
  }
}

/** Admission refuses with 400, 403 or 422, and a namespace that does not exist with 404. */
export function asBlocked(namespace: string, error: unknown): unknown {
  return hasStatus(error, 400, 403, 404, 422) ? new ProbeBlocked(namespace, error.message) : error;
}

/** Call this only after a failed probe: a policy may allow the traffic, or nothing may enforce it. */
export async function findBlockingPolicy(api: Api, namespace: string): Promise<ProbeBlocked | undefined> {
  const { items } = await api.list<V1NetworkPolicy>(paths.networkPolicies(namespace));
  const own = temporaryMetadata(newTemporaryObjects(namespace), "pod").labels ?? {};
  const names = items
    .filter(({ metadata }) => !metadata?.labels?.[labels.probeRun])
    .filter(({ spec }) => matchesSelector(spec?.podSelector, own))
    .map(({ metadata }) => metadata?.name ?? "");
  if (names.length === 0) return undefined;
  return new ProbeBlocked(namespace, `its traffic fails, and NetworkPolicy ${listOf(names)} applies to its pods.`);
}

/** If the probe's traffic is kept out, every check fails before and after, and no result would mean anything. */
export async function refuseIfBlocked(
  api: Api,
  namespace: string,
  results: readonly CheckResult[],
  repairsPods: boolean,
): Promise<void> {
  const pods = results.filter(({ path }) => path === "pod");
  if (pods.length === 0 || pods.some(hasPassed)) return;
  const policy = await findBlockingPolicy(api, namespace);
  if (policy) throw policy;
  const closed = `no pod of it reaches another on TCP port ${ports.direct}`;
  const filter = `A firewall or a cluster-wide policy must let TCP ports ${ports.direct} to ${ports.denied} through between its pods`;
  const isOther = ({ path, from, to }: CheckResult): boolean => ["fullSize", "policy"].includes(path) && from !== to;
  if (results.filter(isOther).some(hasPassed)) {
    throw new ProbeBlocked(namespace, `${closed}, though other traffic crosses between them. ${filter}.`);
  }
  if (repairsPods) return;
  throw new ProbeBlocked(
    namespace,
    `${closed}, which this change cannot repair. ${filter}, or the plugin must be repaired first.`,
  );
}
