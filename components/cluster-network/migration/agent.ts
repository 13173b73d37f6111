// The agent that runs on every node for as long as two plugins do.
import { join } from "node:path";
import { stagedDir } from "../../../cluster/migration/cni";
import { cniConfDir, migrationAgent } from "../../../cluster/names";
import { hostScript } from "../../../cluster/state/job";
import { inSystem, nodeDaemonSet } from "../../core/kube/objects";
import type { Agent } from "../../core/plan/agent";
import type { Coexistence } from "../../core/plan/coexistence";
import { settingsOfSides } from "../../core/plan/known-networks";
import type { Pair } from "./checks";

const table = migrationAgent;

/** kube-proxy marks the packets whose replies must return through this node. */
const masqueradeMark = "0x4000";

const between = (from: Coexistence, to: Pick<Coexistence, "ranges">): string =>
  `ip saddr { ${from.ranges.join(", ")} } ip daddr { ${to.ranges.join(", ")} }`;

/**
 * kube-proxy knows one pod range, and marks the other plugin's pods for masquerading as if they were outside clients. Only
 * a pod that has reached itself needs that. nftables cannot compare two fields, so a set holds each source twice.
 */
function keepSourceAtServices(known: Coexistence, unknown: Coexistence, services: readonly string[]): string[] {
  const toPods = between(unknown, { ranges: [...known.ranges, ...unknown.ranges] });
  return [
    `${toPods} update @hairpins { ip saddr . ip saddr }`,
    `${toPods} ct original ip daddr { ${services.join(", ")} } ip saddr . ip daddr != @hairpins snat to ip saddr`,
  ];
}

/**
 * Each plugin takes the other's range for the outside world, and would masquerade to it. The first translation of a
 * connection counts, so this one comes before iptables' and translates an address to itself.
 */
function rulesFor(one: Coexistence, other: Coexistence, services: readonly string[]): string {
  const directions = [[one, other] as const, [other, one] as const];
  const bothUseProxy = !one.servesPods && !other.servesPods;
  // Conntrack would call half of a connection invalid, and kube-proxy drops such packets.
  const untracked = directions.flatMap(([from, to]) =>
    from.bypassesConntrack && from.podLinks ? `iifname "${from.podLinks}" ${between(from, to)} notrack` : [],
  );
  return [
    ...(bothUseProxy ? ["set hairpins { type ipv4_addr . ipv4_addr; flags dynamic, timeout; timeout 1m; }"] : []),
    "chain keep-source {",
    "type nat hook postrouting priority 90;",
    ...(bothUseProxy ? keepSourceAtServices(one, other, services) : []),
    `meta mark & ${masqueradeMark} != 0 return`,
    ...directions.map(([from, to]) => `${between(from, to)} snat to ip saddr`),
    "}",
    "chain untracked {",
    "type filter hook prerouting priority -300;",
    ...untracked,
    "}",
  ].join("\n");
}

/** @param image A busybox, before `weft:images` is applied. */
export function rulesAgent({ from, to }: Pair, services: readonly string[], image: string): Agent {
  const sides = [from.coexistence, to.coexistence] as const;
  const args = [
    table,
    rulesFor(...sides, services),
    cniConfDir,
    stagedDir(to.name),
    ...sides.flatMap(({ links }) => links),
  ];
  const hasRules = { exec: { command: ["nsenter", "-t", "1", "-m", "--", "nft", "list", "table", "ip", table] } };
  const container = {
    ...hostScript(image, join(__dirname, "keep-rules.sh"), args),
    securityContext: { privileged: true, runAsUser: 0 },
    startupProbe: { ...hasRules, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 60 },
    resources: { requests: { cpu: "5m", memory: "8Mi" } },
  };
  const pod = {
    hostPID: true,
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 1,
    containers: [container],
  };
  return {
    name: migrationAgent,
    section: "network",
    settings: settingsOfSides(...sides),
    daemonSet: nodeDaemonSet(inSystem(migrationAgent), { "k8s-app": migrationAgent }, pod),
    objects: {},
    hostArtifacts: { tables: [`ip ${table}`] },
  };
}
