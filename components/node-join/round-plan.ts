// One round of joins: a token, the hosts side by side, and the end of the token.
import { isSameEndpoint } from "../../cluster/endpoint";
import type { HostRecord } from "../../cluster/host-records";
import { idOf, newToken } from "../../cluster/join-token";
import { hasMarks, isBeingRemoved, type NodeMarks, patchFor } from "../../cluster/node-marks";
import type { JoinClosing, JoinOpening } from "../../cluster/steps/joins";
import type { Labelling } from "../../cluster/steps/labels";
import { listOf } from "../../cluster/wording";
import type { Arrivals } from "../checks/survey";
import { unknownCredential } from "../config/credentials";
import { settingPath } from "../config/findings";
import type { Host } from "../config/hosts";
import { type JoinExtras, joinScript } from "./host-scripts";
import type { HostCommand, HostPlanning } from "./planning";
import { earlierRejoins, leavingHosts, nodeNamesOf, wasJoinedByWeft } from "./roster";

export interface RoundPlan {
  /** The names of the Nodes that will appear. */
  readonly joining: readonly string[];
  readonly opening: JoinOpening | undefined;
  readonly joins: readonly HostCommand[];
  readonly closing: JoinClosing | undefined;
  readonly labelling: Labelling | undefined;
}

/** The last host may wait for all the others, a few at a time. */
function tokenLifeMinutes(hosts: readonly Host[], { settingsOf }: HostPlanning): number {
  const longest = Math.max(...hosts.map((host) => settingsOf(host).timeout));
  return Math.max(10, Math.ceil(longest / 30)) + Math.floor(hosts.length / 4);
}

function checkOwnToken(host: Host, token: string, { survey: { facts, findings } }: HostPlanning): void {
  if (token === unknownCredential || facts.discovery?.tokenIds.includes(idOf(token)) !== false) return;
  findings.refuse({
    path: host.join.token ? settingPath("hosts", host.key, "join", "token") : settingPath("join", "token"),
    reason: `The cluster has no valid token with the id ${idOf(token)}. It may have expired.`,
    remedy: "Give a new one from `kubeadm token create`. Or leave it out, and Weft makes one for the run.",
  });
}

/** Those of Weft's own that a failed run has left. */
function staleTokens({ roster, survey }: HostPlanning): string[] {
  const issued = new Set([...roster.records.values()].map(({ token }) => token));
  return survey.facts.discovery?.tokenIds.filter((id) => issued.has(id)) ?? [];
}

/** Notes the hosts whose Node someone has deleted and that the stack does not list, so that `weft status` asks for none. */
function noteUnlisted({ roster, ledger, survey }: HostPlanning): Record<string, HostRecord> {
  const listed = new Set(nodeNamesOf(roster.hosts));
  const gone = [...roster.records]
    .filter(([name, { stage, isUnlisted }]) => stage && !isUnlisted && !listed.has(name) && !roster.nodes.has(name))
    .map(([name]) => name);
  if (gone.length > 0) survey.findings.announce(`hosts: not listed and without a Node, so given up: ${listOf(gone)}.`);
  return ledger.change(gone, () => ({ isUnlisted: true }));
}

function marksOf({ nodeName, labels, taints }: Host, { roster, ledger }: HostPlanning): NodeMarks {
  const rejoins = [...new Set([...(earlierRejoins(roster, nodeName) ?? []), ...(ledger.get(nodeName)?.rejoins ?? [])])];
  return { labels, taints, ...(rejoins.length > 0 && { rejoins }) };
}

function labellingFor(round: keyof Arrivals, joining: readonly Host[], planning: HostPlanning): Labelling | undefined {
  const { roster, survey } = planning;
  const untouched = new Set([...leavingHosts(roster), ...roster.putOff]);
  const changed = (round === "first" ? roster.hosts : []).filter((host) => {
    const node = roster.nodes.get(host.nodeName);
    return node && !untouched.has(host) && patchFor(node, marksOf(host, planning));
  });
  if (changed.length > 0) survey.findings.announce(describeLabelling(changed, roster.nodes));
  const hosts = [...changed, ...joining.filter((host) => hasMarks(host) || marksOf(host, planning).rejoins)];
  return hosts.length > 0
    ? Object.fromEntries(hosts.map((host) => [host.nodeName, marksOf(host, planning)]))
    : undefined;
}

function describeLabelling(hosts: readonly Host[], nodes: HostPlanning["roster"]["nodes"]): string {
  const cordoned = hosts.filter(({ nodeName }) => [nodes.get(nodeName) ?? []].flat().some(isBeingRemoved));
  const evicting = hosts.filter(({ taints }) => taints.some(({ effect }) => effect === "NoExecute"));
  const parts = [
    `the stack's labels, taints and rejoin values are set on ${listOf(nodeNamesOf(hosts))}`,
    ...(evicting.length > 0 ? [`NoExecute evicts pods from ${listOf(nodeNamesOf(evicting))}`] : []),
    ...(cordoned.length > 0 ? [`the cordon of an unfinished removal ends on ${listOf(nodeNamesOf(cordoned))}`] : []),
  ];
  return `hosts: ${parts.join("; ")}.`;
}

/** A worker that joined by other means gets no resource. */
function idleJoins({ roster }: HostPlanning): HostCommand[] {
  const due = new Set([...roster.first, ...roster.late]);
  return roster.hosts
    .filter((host) => host.state === "present" && !due.has(host) && wasJoinedByWeft(roster, host.nodeName))
    .map(({ name }) => ({ name, work: undefined }));
}

function openingRecords(
  round: keyof Arrivals,
  hosts: readonly Host[],
  token: string | undefined,
  { roster, ledger }: HostPlanning,
): Record<string, HostRecord> {
  const joining = nodeNamesOf(hosts);
  const earlier = ledger.change(ledger.at("queued"), (node) => ({
    stage: roster.nodes.has(node) ? "joined" : "retried",
    place: undefined,
  }));
  const own = ledger.change(joining, (node, { rejoins = [] }) => {
    const place = joining.indexOf(node);
    const rejoin = hosts[place]?.rejoin;
    return {
      ...(round === "first" ? { stage: "queued", place } : { stage: "retried" }),
      ...(token && { token }),
      ...(rejoin !== undefined && { rejoins: [...new Set([...rejoins, rejoin])] }),
      isUnlisted: undefined,
    };
  });
  return { ...earlier, ...own };
}

/** @param extras Its `endpoint` is where the hosts find the API. */
export function planRound(
  round: keyof Arrivals,
  hosts: readonly Host[],
  { endpoint, ...extras }: JoinExtras & { readonly endpoint: string },
  planning: HostPlanning,
): RoundPlan {
  const { ledger, logins, terms, settingsOf, survey } = planning;
  const { discovery } = survey.facts;
  const isFirst = round === "first";
  const joining = nodeNamesOf(hosts);
  const token = newToken(discovery?.tokenIds ?? []);
  const issuedId = hosts.some((host) => !settingsOf(host).token) ? idOf(token) : undefined;

  const commandFor = (host: Host): HostCommand => {
    const settings = settingsOf(host);
    if (settings.token) checkOwnToken(host, settings.token, planning);
    const login = logins.to(host);
    const isPublished = discovery !== undefined && isSameEndpoint(discovery.server, endpoint);
    const own = { ...terms, endpoint, isPublished, settings, token: settings.token ?? token };
    return { name: host.name, work: login && { login, script: joinScript(host, own, extras) } };
  };
  const opening = (): JoinOpening => ({
    joining,
    token: issuedId ? { token, lifeMinutes: tokenLifeMinutes(hosts, planning) } : undefined,
    records: openingRecords(round, hosts, issuedId, planning),
  });
  const closing = (): JoinClosing | undefined => {
    const revoke = [...(isFirst ? staleTokens(planning) : []), ...(issuedId ? [issuedId] : [])];
    const records = {
      ...(isFirst && noteUnlisted(planning)),
      ...ledger.change(joining, () => ({ stage: "joined", place: undefined, token: undefined })),
    };
    return revoke.length + Object.keys(records).length > 0 ? { revoke, records } : undefined;
  };
  return {
    joining,
    opening: hosts.length > 0 ? opening() : undefined,
    joins: [...hosts.map(commandFor), ...(isFirst ? idleJoins(planning) : [])],
    closing: closing(),
    labelling: labellingFor(round, hosts, planning),
  };
}
