import { createHash } from "node:crypto";
import { join } from "node:path";
import { isWeftTokenId, newToken } from "../../cluster/join-token";
import { labels, unverifiedTaint } from "../../cluster/marks";
import { namesOf } from "../../cluster/nodes";
import type { TokenRequest } from "../../cluster/steps/tokens";
import { listOf } from "../../cluster/wording";
import { checkCapacity } from "../checks/capacity";
import { checkClearOf } from "../checks/ranges";
import type { Survey } from "../checks/survey";
import { contains, isAddress } from "../config/cidr";
import { settingPath } from "../config/findings";
import type { Host } from "../config/hosts";
import { toYaml } from "../kube/yaml";
import type { HostWork } from "../remote/command";
import type { HostScript } from "../remote/invocation";
import { resolveLogins } from "../remote/logins";
import type { SshSettings } from "../remote/settings";
import type { HostNeeds } from "../rollout/agent";
import { joinConfiguration, type JoinTerms } from "./join-config";
import type { JoinSettings } from "./settings";

export interface NodeJoinSettings {
  readonly hosts: readonly Host[];
  readonly ssh: SshSettings;
  readonly join: JoinSettings;
}

export interface JoinPlan {
  /** The hosts that Weft joins now, with their work, and those that it joined before, with none. */
  readonly hosts: readonly { readonly name: string; readonly work: HostWork | undefined }[];
  /** The names of the Nodes that will appear. */
  readonly joining: readonly string[];
  readonly token: TokenRequest | undefined;
  /** A failed run has left a token that is still valid. */
  readonly staleToken: boolean;
}

const joinSeconds = 300;

/** The last host may wait for all the others, a few at a time. */
function tokenLifeMinutes(hosts: number): number {
  return 10 + Math.floor(hosts / 4);
}

export function joinScript(host: Host, terms: JoinTerms, needs: readonly HostNeeds[]): HostScript {
  const caSha256 = createHash("sha256").update(terms.discovery.caPem).digest("hex");
  const needArgs = needs.flatMap(({ executables, modules }) => [
    ...executables.map((path) => `executable=${path}`),
    ...Object.entries(modules).map(([name, proof]) => `module=${name}:${proof}`),
  ]);
  return {
    file: join(__dirname, "join.sh"),
    args: [host.nodeName, caSha256, "/etc", terms.settings.binDir ?? "", ...needArgs],
    input: toYaml(joinConfiguration(host, terms)),
    timeoutSeconds: joinSeconds,
  };
}

function isLoopback(server: string): boolean {
  const host = new URL(server).hostname.replace(/^\[(.*)\]$/, "$1");
  return host === "localhost" || (isAddress(host) && ["127.0.0.0/8", "::1/128"].some((range) => contains(range, host)));
}

function checkJoinable(due: readonly Host[], { facts, ranges, findings }: Survey): void {
  const path = settingPath("hosts");
  const value = namesOf(due);
  if (!facts.discovery) {
    const reason = "These cannot join: the cluster has no ConfigMap kube-public/cluster-info, which kubeadm needs.";
    findings.refuse({ path, value, reason, remedy: "Run `kubeadm init phase bootstrap-token` on a control plane." });
  } else if (isLoopback(facts.discovery.server)) {
    const reason = `These cannot join: the cluster tells new nodes to find its API at ${facts.discovery.server}, on themselves.`;
    findings.refuse({
      path,
      value,
      reason,
      remedy: "Put a real address in ConfigMap kube-public/cluster-info, or join them by other means.",
    });
  }

  const nodeAt = new Map(
    facts.nodes.flatMap(({ name, addresses }) => addresses.map((address) => [address, name] as const)),
  );
  const machines = due.map((host) => ({ ...host, addresses: [host.address, ...host.nodeIp] }));
  for (const { key, nodeName, addresses } of machines) {
    const taken = addresses.find((address) => nodeAt.has(address));
    if (taken === undefined) continue;
    findings.refuse({
      path: settingPath("hosts", key),
      reason: `The cluster has no Node ${nodeName}, but ${taken} is the address of Node ${nodeAt.get(taken) ?? ""}.`,
      remedy: `If that is this machine, give it "nodeName: ${nodeAt.get(taken) ?? ""}". Otherwise correct the address.`,
    });
  }
  checkClearOf(machines, ranges, findings);
  checkCapacity(ranges.pods, facts.nodes.length + due.length, findings);
}

/** A worker is due only when the cluster has no Node of its name. */
export function planJoins(settings: NodeJoinSettings, needs: readonly HostNeeds[], survey: Survey): JoinPlan {
  const { facts, version, findings } = survey;
  const { discovery } = facts;
  const nodes = new Map(facts.nodes.map((node) => [node.name, node]));
  const controlPlanes = settings.hosts.filter(({ roles }) => roles.includes("control-plane"));
  const workers = settings.hosts.filter(({ roles }) => roles.includes("worker") && !roles.includes("control-plane"));
  const due = workers.filter(({ nodeName }) => !nodes.has(nodeName));

  const absent = namesOf(controlPlanes.filter(({ nodeName }) => !nodes.has(nodeName)));
  if (absent.length > 0) {
    findings.warn(`The cluster has no Node for ${listOf(absent)}. Weft does not join control planes.`);
  }
  const moved = settings.hosts.filter(({ nodeName, nodeIp }) =>
    nodeIp.some((ip) => nodes.get(nodeName)?.addresses.includes(ip) === false),
  );
  if (moved.length > 0) {
    findings.warn(
      `nodeIp is not the address of the Node of ${listOf(namesOf(moved))}. It counts only when a host joins.`,
    );
  }
  if (due.length > 0) {
    checkJoinable(due, survey);
    findings.announce(
      `join: ${listOf(namesOf(due))}, over SSH as ${settings.ssh.user}; tainted ${unverifiedTaint.key} until traffic flows.`,
    );
    findings.skip(
      `SSH access and what is installed on ${listOf(namesOf(due))}`,
      "that takes a connection; each join checks first",
    );
  }

  const token = newToken(discovery?.tokenIds ?? []);
  const logins = resolveLogins(due, settings.ssh, findings);
  const workOn = (host: Host): HostWork | undefined => {
    const login = logins.get(host);
    return (
      login &&
      discovery && { login, script: joinScript(host, { discovery, version, token, settings: settings.join }, needs) }
    );
  };
  return {
    // A worker that joined by other means gets no resource.
    hosts: workers
      .filter(({ nodeName }) => !nodes.has(nodeName) || nodes.get(nodeName)?.labels[labels.joined] !== undefined)
      .map((host) => ({ name: host.name, work: workOn(host) })),
    joining: due.map(({ nodeName }) => nodeName),
    token: due.length > 0 ? { token, lifeMinutes: tokenLifeMinutes(due.length) } : undefined,
    staleToken: discovery?.tokenIds.some(isWeftTokenId) ?? false,
  };
}
