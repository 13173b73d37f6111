// Taking hosts out of the cluster: the drain, the reset of each, and the deletion of their Nodes.
import { namesOf } from "../../cluster/nodes";
import type { Departure, Drain } from "../../cluster/steps/removal";
import { listOf } from "../../cluster/wording";
import type { Host } from "../config/hosts";
import { etcdWork } from "../etcd/plan";
import type { EtcdUse } from "../rollout/agent";
import { workTerms } from "../rollout/policy";
import { resetScript } from "./host-scripts";
import type { HostCommand, HostPlanning } from "./planning";
import { leavingHosts, nodeNamesOf } from "./roster";

export interface RemovalPlan {
  readonly drain: Drain | undefined;
  readonly resets: readonly HostCommand[];
  readonly departure: Departure | undefined;
}

function leasesOf(use: EtcdUse["leases"], { roster, survey }: HostPlanning): Departure["leases"] {
  if (!use || !survey.etcd) return undefined;
  const { facts, leaving } = survey;
  const staying = new Set(
    facts.nodes.filter(({ name }) => !leaving.includes(name)).flatMap(({ addresses }) => addresses),
  );
  const addresses = leavingHosts(roster).flatMap(
    ({ nodeName, nodeIp }) => roster.nodes.get(nodeName)?.addresses ?? nodeIp,
  );
  const holding = addresses.filter((address) => !staying.has(address)).map(use.text);
  return holding.length > 0 ? { ...etcdWork(survey.etcd, survey), prefix: use.prefix, holding } : undefined;
}

function announce({ roster: { removed, rejoined, dead }, survey: { findings } }: HostPlanning): void {
  const say = (verb: string, hosts: readonly Host[], what: string): void => {
    if (hosts.length > 0) findings.warn(`${verb}: ${listOf(namesOf(hosts))}; ${what}. This cannot be undone.`);
  };
  const reset = "drained, reset over SSH and deleted from the cluster, with the data in pods' own folders";
  say("remove", removed, reset);
  say("rejoin", rejoined, `${reset}, and then joined anew`);
  say("remove", dead, "dead, so deleted from the cluster with all pods, and not connected to");
}

export function planRemoval(leases: EtcdUse["leases"], planning: HostPlanning): RemovalPlan {
  const { roster, ledger, logins, terms, settingsOf, survey } = planning;
  const resetting = [...roster.removed, ...roster.rejoined];
  const leaving = new Map(leavingHosts(roster).map((host) => [host.nodeName, host]));
  announce(planning);

  const commandFor = (host: Host): HostCommand => {
    const login = resetting.includes(host) ? logins.to(host) : undefined;
    const node = roster.nodes.get(host.nodeName);
    return { name: host.name, work: login && { login, script: resetScript(host, settingsOf(host), terms, node) } };
  };
  // For as long as the stack still asks for the reset, or the next run would show the resource's deletion.
  const isSettled = ({ nodeName, state, rejoin }: Host): boolean =>
    (state === "removed" || rejoin !== undefined) && roster.records.get(nodeName)?.wasReset === true;
  const nodes = resetting
    .filter(({ nodeName }) => roster.nodes.has(nodeName))
    .map((host) => ({ node: host.nodeName, timeoutMs: settingsOf(host).drainTimeout * 1000 }));
  const records = ledger.change([...leaving.keys()], (node, { rejoins = [] }) => {
    const { rejoin, state } = leaving.get(node) ?? {};
    return {
      stage: undefined,
      place: undefined,
      // A host that leaves with a new value has nothing left to reset when it returns.
      rejoins: [...new Set([...rejoins, ...(rejoin !== undefined && state !== "dead" ? [rejoin] : [])])],
      ...(nodeNamesOf(resetting).includes(node) && { wasReset: true }),
    };
  });
  return {
    drain: nodes.length > 0 ? { nodes } : undefined,
    resets: roster.hosts.filter((host) => resetting.includes(host) || isSettled(host)).map(commandFor),
    departure: leaving.size > 0 ? { ...workTerms(survey), records, leases: leasesOf(leases, planning) } : undefined,
  };
}
