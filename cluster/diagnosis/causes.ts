// From failed paths to their causes, lowest layer first. No cause is named without evidence.
import { type Attempt, blameAt, failedAt, suspectsOf } from "../probe/attempts";
import { type Path, pathNames, throughEndpoints } from "../probe/checks";
import { missingServiceRules, noDnsPod, rulesInBothBackends, strayCniFile, wrongInterface } from "./clues";
import type { Evidence } from "./evidence";
import { droppedBgp, droppedByOtherBackend, droppedOnPath, droppedTunnel } from "./firewall";
import { badChecksums, bridgeBypassesRules, fullConntrack, noForwarding, reversePathDrops } from "./kernel";
import { type CauseKind, causeKinds } from "./kinds";
import { sharedAddress } from "./node-address";
import { describeSymptom } from "./symptoms";
import { lostBetweenHosts, mismatchedTunnels, missingRoute, narrowPath } from "./tunnels";

export interface Cause {
  readonly kind: CauseKind;
  readonly title: string;
  readonly nodes: readonly string[];
  /** What was seen, and for which of those nodes. */
  readonly evidence: readonly { readonly nodes: readonly string[]; readonly seen: string }[];
  readonly remedy: string;
}

interface Finding {
  readonly kind: CauseKind;
  readonly node: string;
  readonly seen: string;
  /** What to try, where no cause has been found. */
  readonly remedy?: string;
}

type Clue = readonly [CauseKind, (evidence: Evidence, node: string, failure: Attempt) => string | undefined];

const stray = ["stray-cni-config", strayCniFile] as const;
const pluginDown = ["agent-down", ({ unreadyAgents }: Evidence, node: string) => unreadyAgents.pods.get(node)] as const;

/** In the order in which the layers rest on each other. The DNS pods need the API, so DNS comes last. */
const layers: readonly Path[] = [...pathNames.filter((path) => !["sourceAddress", "dns"].includes(path)), "dns"];

const dropped: readonly Clue[] = [
  ["mixed-iptables", droppedByOtherBackend],
  ["firewall", droppedOnPath],
  ["conntrack-full", fullConntrack],
  ["rp-filter", reversePathDrops],
];
const proxyDown: Clue = ["agent-down", ({ unreadyAgents }, node) => unreadyAgents.services.get(node)];
const bridged: Clue = ["bridge-netfilter", bridgeBypassesRules];

/** What can make a layer fail. The first that is seen on a node counts, so a cause stands before its effects. */
const cluesByLayer: Partial<Record<Path, readonly Clue[]>> = {
  pod: [
    ["node-address", ({ nodes, unreached }, node) => unreached.get(node) ?? sharedAddress([...nodes.values()], node)],
    stray,
    ["no-forwarding", noForwarding],
    ["wrong-interface", wrongInterface],
    ["blocked-port", droppedTunnel],
    ["firewall", droppedBgp],
    ...dropped,
    ["bad-checksums", badChecksums],
    pluginDown,
    ["no-route", missingRoute],
    ["tunnel-mismatch", mismatchedTunnels],
  ],
  fullSize: [["mtu", narrowPath], ...dropped],
  service: [
    proxyDown,
    ["service-rules", missingServiceRules],
    bridged,
    ...dropped,
    ["bad-checksums", badChecksums],
    stray,
  ],
  serviceChange: [proxyDown],
  hairpin: [bridged, ...dropped],
  dns: [["dns", noDnsPod], bridged, ...dropped],
  // These fail by letting a packet through, or by ending a connection earlier.
  policy: [pluginDown],
  connection: [],
};

function groupByKind(findings: readonly Finding[]): Cause[] {
  const nodesOf = (some: readonly Finding[]): string[] => [...new Set(some.map(({ node }) => node))].sort();
  const keyOf = ({ kind, remedy = "" }: Finding): string => kind + remedy;
  return [...new Map(findings.map((finding) => [keyOf(finding), finding]))].map(([key, { kind, remedy }]) => {
    const own = findings.filter((finding) => keyOf(finding) === key);
    const evidence = [...new Set(own.map(({ seen }) => seen))].map((seen) => ({
      nodes: nodesOf(own.filter((finding) => finding.seen === seen)),
      seen,
    }));
    return {
      kind,
      title: causeKinds[kind].title,
      nodes: nodesOf(own),
      evidence,
      remedy: remedy ?? causeKinds[kind].remedy,
    };
  });
}

/** Whether a fault that has been found at a lower layer lies on this path. */
function isConsequence({ endpointNodes, dnsPods = [] }: Evidence, failure: Attempt, faulty: Set<string>): boolean {
  const { layer, from, to } = failure;
  const dnsNodes = dnsPods.filter(({ ready }) => ready).map(({ node }) => node ?? "");
  if (layer === "dns" && dnsPods.length > 0 && dnsNodes.length === 0) return false;
  if (layer === "dns" && dnsNodes.length > 0 && dnsNodes.every((node) => faulty.has(node))) return true;
  const behind = throughEndpoints.includes(layer) ? endpointNodes : [];
  return [from, to, ...behind].some((node) => node !== undefined && faulty.has(node));
}

function explainLayer(evidence: Evidence, layer: Path, faulty: Set<string>): Finding[] {
  const blame = blameAt(evidence.attempts, layer);
  const failures = failedAt(evidence.attempts, layer).filter(
    (each) => layer === "pod" || !isConsequence(evidence, each, faulty),
  );
  const found = new Map<string, Finding>();
  const isExplained = ({ from, to = from }: Attempt): boolean => found.has(from) || found.has(to);
  const lookAt = (nodesOf: (failure: Attempt) => string[], clues: readonly Clue[]): void => {
    const open = failures.filter((failure) => !isExplained(failure));
    for (const [kind, look] of clues) {
      for (const failure of open) {
        for (const node of nodesOf(failure).filter((each) => !found.has(each))) {
          const seen = look(evidence, node, failure);
          if (seen !== undefined) found.set(node, { kind, node, seen });
        }
      }
    }
  };
  const suspects = (failure: Attempt): string[] => suspectsOf(failure, blame);
  lookAt(suspects, cluesByLayer[layer] ?? dropped);
  // The end that works with its other partners may still have a rule against this one.
  const ends = ({ from, to = from }: Attempt): string[] => [from, to];
  if (!["policy", "connection"].includes(layer)) {
    lookAt(ends, [
      ["blocked-port", droppedTunnel],
      ["firewall", droppedOnPath],
    ]);
  }
  if (layer === "pod") lookAt(suspects, [["blocked-port", lostBetweenHosts]]);
  const unexplained = failures
    .filter((failure) => !isExplained(failure))
    .flatMap((failure) =>
      suspects(failure).map((node): Finding => ({
        kind: "unknown",
        node,
        ...describeSymptom(evidence, node, failure),
      })),
    );
  return [...found.values(), ...unexplained];
}

function explainUnnetworked(evidence: Evidence): Finding[] {
  return [...evidence.unnetworked].flatMap(([node, message]): Finding[] => {
    const clues = [stray, pluginDown].flatMap(([kind, look]) => {
      const seen = look(evidence, node);
      return seen === undefined ? [] : { kind, node, seen };
    });
    const [kind = "no-pod-network"] = clues.map((clue) => clue.kind);
    // The sandbox's id would make each node's message different.
    return [...clues, { kind, node, seen: `a new pod does not run: ${message.replace(/ "?[\da-f]{64}"?/g, "")}` }];
  });
}

export function findCauses(evidence: Evidence): Cause[] {
  const unreached = [...evidence.unreached].map(([node, seen]): Finding => ({ kind: "node-address", node, seen }));
  const findings = [...unreached, ...explainUnnetworked(evidence)];
  const faulty = new Set(findings.map(({ node }) => node));
  for (const layer of layers) {
    const own = explainLayer(evidence, layer, faulty);
    // One cause can close several paths, and is named once.
    const isNew = ({ kind, node }: Finding): boolean =>
      kind === "unknown" || !findings.some((known) => known.kind === kind && known.node === node);
    findings.push(...own.filter(isNew));
    // Neither one closed path, such as NodePorts, nor a small MTU explains a failure of another path.
    if (["pod", "service", "serviceChange", "api"].includes(layer)) for (const { node } of own) faulty.add(node);
  }
  return groupByKind(findings);
}

/** What is misconfigured on a host, and has not been found to break anything. */
export function findHazards(evidence: Evidence, causes: readonly Cause[]): Cause[] {
  const isNamed = ({ kind, node }: Finding): boolean =>
    causes.some((cause) => cause.kind === kind && cause.nodes.includes(node));
  const findings = [...evidence.hosts.keys()].flatMap((node) =>
    [stray, ["mixed-iptables", rulesInBothBackends] as const].flatMap(([kind, look]) => {
      const seen = look(evidence, node);
      return seen === undefined ? [] : { kind, node, seen };
    }),
  );
  return groupByKind(findings.filter((finding) => !isNamed(finding)));
}
