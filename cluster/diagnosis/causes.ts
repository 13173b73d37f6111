// From failed paths to their causes, lowest layer first. Evidence from a host outranks an inference.
import { type Attempt, blameAt, failedAt, suspectsOf } from "../probe/attempts";
import { type Path, pathNames, throughEndpoints } from "../probe/checks";
import { droppedByOtherBackend, droppedTunnel, rulesInBothBackends, strayCniFile, wrongInterface } from "./clues";
import type { Evidence } from "./evidence";
import { infer } from "./inferences";
import { type CauseKind, causeKinds } from "./kinds";
import { sharedAddress } from "./node-address";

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
}

type Clue = readonly [CauseKind, (evidence: Evidence, node: string, failure: Attempt) => string | undefined];

const stray = ["stray-cni-config", strayCniFile] as const;
const pluginDown = ["agent-down", ({ unreadyAgents }: Evidence, node: string) => unreadyAgents.pods.get(node)] as const;

/** In the order in which the layers rest on each other. The DNS pods need the API, so DNS comes last. */
const layers: readonly Path[] = [
  ...pathNames.filter((path) => !["sourceAddress", "connection", "dns"].includes(path)),
  "dns",
];

/** What can make a layer fail. Where a new Service works, nothing that is seen on the host accounts for the others. */
const cluesByLayer: Partial<Record<Path, readonly Clue[]>> = {
  pod: [
    ["node-address", ({ nodes, unreached }, node) => unreached.get(node) ?? sharedAddress([...nodes.values()], node)],
    stray,
    ["wrong-interface", wrongInterface],
    ["blocked-port", droppedTunnel],
    ["mixed-iptables", droppedByOtherBackend],
    pluginDown,
  ],
  service: [
    ["agent-down", ({ unreadyAgents }, node) => unreadyAgents.services.get(node)],
    [
      "mixed-iptables",
      (evidence, node) => droppedByOtherBackend(evidence, node) ?? rulesInBothBackends(evidence, node),
    ],
    pluginDown,
    stray,
  ],
};

function groupByKind(findings: readonly Finding[]): Cause[] {
  const nodesOf = (some: readonly Finding[]): string[] => [...new Set(some.map(({ node }) => node))].sort();
  return [...new Set(findings.map(({ kind }) => kind))].map((kind) => {
    const own = findings.filter((finding) => finding.kind === kind);
    const evidence = [...new Set(own.map(({ seen }) => seen))].map((seen) => ({
      nodes: nodesOf(own.filter((finding) => finding.seen === seen)),
      seen,
    }));
    return { kind, title: causeKinds[kind].title, nodes: nodesOf(own), evidence, remedy: causeKinds[kind].remedy };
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
  const seenOn = new Map<string, Finding[]>();
  const lookAt = (node: string, failure: Attempt): Finding[] => {
    const earlier = seenOn.get(node);
    if (earlier?.length) return earlier;
    const found = (cluesByLayer[layer] ?? [])
      .map(([kind, look]) => ({ kind, node, seen: look(evidence, node, failure) }))
      .filter((each): each is Finding => each.seen !== undefined);
    seenOn.set(node, found);
    return found;
  };
  return failedAt(evidence.attempts, layer)
    .filter((failure) => layer === "pod" || !isConsequence(evidence, failure, faulty))
    .flatMap((failure) => {
      const suspects = suspectsOf(failure, blame);
      const seen = suspects.flatMap((node) => lookAt(node, failure));
      return seen.length > 0 ? seen : suspects.map((node) => ({ ...infer(evidence, failure), node }));
    });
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
  for (const layer of layers) {
    // Neither one closed path, such as NodePorts, nor a small MTU explains a failure of another path.
    const blocking = findings.filter(({ kind }) => !["node-port", "mtu", "closed-path"].includes(kind));
    findings.push(...explainLayer(evidence, layer, new Set(blocking.map(({ node }) => node))));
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
