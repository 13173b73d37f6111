// Which nodes are due for a client certificate, and who signs it.
import { join } from "node:path";
import type { EtcdWork } from "../../../cluster/nodes/etcd";
import type { JobOptions } from "../../../cluster/nodes/node-work";
import { type EtcdAccess, type EtcdCertificate, etcdCertificateOf, issuedFiles } from "../../../cluster/state/etcd";
import { isControlPlane, namesOf } from "../../../cluster/state/nodes";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import type { Authority, EtcdSettings } from "../config/etcd";
import type { Host } from "../config/hosts";
import { endsWithin } from "../config/values";
import { contentHash } from "../kube/encoding";
import type { HostWork } from "../ssh/invocation";
import type { Logins } from "../ssh/logins";
import { type JoiningNodes, stayingNodes, type PlanContext } from "./context";
import { jobOptions } from "./policy";

/** What a plugin is told of etcd. */
export interface Etcd extends EtcdAccess {
  readonly prefix: string | undefined;
  /** The generation of the certificates, if Weft issues them. */
  readonly generation?: number;
  /** The paths of etcd's CA and its key, if a host has them. */
  readonly authority?: { readonly cert: string; readonly key: string };
}

/** What every node's certificate should say. */
type CertificateVersion = Omit<EtcdCertificate, "expires">;

export interface CertificatePlan extends CertificateVersion, JobOptions {
  readonly authority: Authority;
  /** Every node that has a certificate or gets one. */
  readonly holders: readonly string[];
  readonly due: JoiningNodes;
  /** Set if the CA is on a host, which then signs over SSH. */
  readonly signer: HostWork | undefined;
}

const nodesTried = 3;

function isIssuing(credentials: EtcdSettings["credentials"]): credentials is Authority {
  return credentials !== undefined && credentials.source !== "existing";
}

/** All nodes renew together, so that one rollout restarts the agents on the new files. */
function wantedVersion(
  { caCert, renewDays, reissue }: Authority,
  { facts }: PlanContext,
): CertificateVersion & { renewal?: string } {
  const terms = contentHash({ caCert, reissue });
  const all = facts.nodes.flatMap((node) => etcdCertificateOf(node) ?? []);
  const generation = Math.max(1, ...all.map((each) => each.generation));
  const newest = all.filter((each) => each.generation === generation);
  const [expires] = newest.map((each) => each.expires).sort();
  const renewal = newest.some((each) => each.terms !== terms)
    ? "caCert or reissue has changed"
    : expires && endsWithin(expires, renewDays) && `the first expires on ${expires.slice(0, 10)}`;
  return renewal ? { generation: generation + 1, terms, renewal } : { generation, terms };
}

export function etcdOf({ endpoints, prefix, credentials }: EtcdSettings, context: PlanContext): Etcd {
  if (!isIssuing(credentials)) return { endpoints, prefix, files: credentials?.files };
  const { generation } = wantedVersion(credentials, context);
  const authority = credentials.source === "host" && { cert: credentials.caCert, key: credentials.caKey };
  return { endpoints, prefix, generation, files: issuedFiles(generation), ...(authority && { authority }) };
}

/** For a step that works on etcd from a node that stays. */
export function etcdWork({ endpoints, files }: EtcdAccess, context: PlanContext): EtcdWork {
  const alive = stayingNodes(context).filter(({ health }) => health !== "down");
  const from = namesOf(alive.toSorted((a, b) => Number(isControlPlane(b)) - Number(isControlPlane(a))));
  return { ...jobOptions(context), access: { endpoints, files }, from: from.slice(0, nodesTried) };
}

/** etcd's own hosts and then the control planes, with those that are known to be down last. */
export function hostsNearEtcd(hosts: readonly Host[], { facts }: PlanContext): Host[] {
  const isDown = ({ nodeName }: Host): boolean =>
    facts.nodes.some(({ name, health }) => name === nodeName && health === "down");
  return (["etcd", "control-plane"] as const)
    .flatMap((role) => hosts.filter(({ roles, state }) => roles.includes(role) && state === "present"))
    .sort((a, b) => Number(isDown(a)) - Number(isDown(b)));
}

function chooseSigner(hosts: readonly Host[], context: PlanContext): Host | undefined {
  const [signer] = hostsNearEtcd(hosts, context);
  if (!signer) {
    context.diagnostics.refuse({
      path: settingPath("hosts"),
      reason: "Nodes need certificates for etcd, and no host is listed that could sign them.",
      remedy: "List the one that has etcd's CA with `roles: [etcd]`. Or give weft:etcd.caCert and caKey as text.",
    });
  }
  return signer;
}

export function planCertificates(
  { credentials: authority }: EtcdSettings,
  { hosts, logins, joiningNodes }: { hosts: readonly Host[]; logins: Logins; joiningNodes: JoiningNodes },
  context: PlanContext,
): CertificatePlan | undefined {
  if (!isIssuing(authority)) return undefined;
  const { diagnostics } = context;
  const { renewal, ...version } = wantedVersion(authority, context);
  const holders = stayingNodes(context);
  const lacking = holders.filter((node) => etcdCertificateOf(node)?.generation !== version.generation);
  const down = lacking.filter(({ health }) => health === "down");
  const due = {
    ...joiningNodes,
    first: [...namesOf(lacking.filter((node) => !down.includes(node))), ...joiningNodes.first],
  };
  const all = [...due.first, ...due.late];

  const host = all.length > 0 && authority.source === "host" ? chooseSigner(hosts, context) : undefined;
  const login = host && logins.to(host);
  const args = [authority.caCert, authority.caKey, String(authority.validDays)];
  const script = { file: join(__dirname, "../../node-join/sign.sh"), args, input: "", timeoutSeconds: 60 + all.length };
  if (all.length > 0) {
    const what = renewal ? `are renewed (${renewal}) on` : "are issued to";
    const how = host ? `signed on ${host.name} over SSH` : "signed with the stack's CA";
    diagnostics.announce(`etcd: client certificates ${what} ${listOf(all)}, ${how}.`);
  }
  if (down.length > 0) {
    diagnostics.warn(`etcd: no certificate for ${listOf(namesOf(down))} (it is down; due when it returns).`);
  }
  return {
    ...version,
    ...jobOptions(context),
    authority,
    holders: [...namesOf(holders), ...joiningNodes.first, ...joiningNodes.late],
    due,
    signer: login && { login, script },
  };
}
