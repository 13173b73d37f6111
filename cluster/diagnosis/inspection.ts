// Gathers the evidence for failed paths. It looks at the hosts with privileged pods that only read and ping.
import { join } from "node:path";
import type { StepContext } from "../api/client";
import { Failure, type Failures } from "../failure";
import { LiveNodes } from "../nodes/live-nodes";
import { NodeJobs } from "../nodes/node-jobs";
import { type Attempt, crosses, failedAt } from "../probe/attempts";
import type { Prober } from "../probe/prober";
import type { NetworkTraits, ProbeSettings } from "../probe/settings";
import { scriptCommand } from "../scripts";
import { hostScript, type Job } from "../state/job";
import type { NodeFacts } from "../state/nodes";
import { readDnsPods, readUnreadyAgents } from "./agents";
import { type Evidence, type Gaps, interfaceWith, nodeAddress, podTrafficAddress } from "./evidence";
import { type HostState, readHostState } from "./host";
import { describeUnreached, whyUndelivered } from "./node-address";
import { forEachNode, type TrafficResults } from "./traffic";

/** How long a host's counters are watched, while its failed paths are tried again. */
const watchSeconds = 3;
/** The longest that ping.sh searches. */
const pingSeconds = 40;

const noTraits: NetworkTraits = {
  agents: { pods: [], services: [] },
  cniTypes: [],
  addressAnnotations: [],
  chains: [],
  wireguardPorts: {},
};

interface Inspector {
  readonly context: StepContext;
  readonly prober: Prober;
  readonly jobs: NodeJobs;
  readonly image: string;
  readonly gaps: Gaps;
  readonly nodes: ReadonlyMap<string, NodeFacts>;
  /** Gains the nodes whose log does not come. For credentials that may not use `nodes/proxy`, that is the first sign. */
  readonly unreached: Failures;
}

type Known = Pick<Evidence, "attempts" | "failures" | "podAddresses" | "nodes" | "network" | "cniConfDir">;

async function answerOf(inspector: Inspector, node: string, job: Job): Promise<string | undefined> {
  const { context, jobs, gaps, nodes, unreached } = inspector;
  try {
    return await jobs.run(node, job);
  } catch (error) {
    if (context.signal.aborted || !(error instanceof Failure)) throw error;
    const [facts, undelivered] = [nodes.get(node), whyUndelivered(error)];
    if (facts && undelivered !== undefined) {
      unreached.set(node, await describeUnreached(context, facts, undelivered));
      return undefined;
    }
    const [reason = ""] = error.message.split("\n");
    // Pod Security goes on to list every way in which the pod is privileged.
    const brief = reason.replace("could not look at the host: ", "").replace(/(violates PodSecurity "[^"]+").*/, "$1");
    gaps.add("the host", brief, node);
    return undefined;
  }
}

function failedCrossingsFrom(attempts: readonly Attempt[], node: string): (Attempt & { to: string })[] {
  return failedAt(attempts, "pod", "fullSize")
    .filter(crosses)
    .filter(({ from }) => from === node);
}

async function inspectHosts(
  inspector: Inspector,
  { attempts, failures, podAddresses, network, cniConfDir }: Known,
  nodes: readonly string[],
): Promise<Map<string, HostState>> {
  const hosts = new Map<string, HostState>();
  const crossings = attempts.filter(crosses).filter(({ layer }) => layer === "pod");
  const chains = ["KUBE-", ...network.chains].join("|");
  await forEachNode(inspector.context, "looking at the hosts", nodes, async (node) => {
    const peers = crossings.flatMap(({ from, to }) => (from === node ? to : to === node ? from : []));
    const targets = crossings.filter(({ from }) => from === node).map(({ address }) => address);
    const own = failures.filter(({ from, to }) => from === node || to === node);
    const services = own.filter(({ path }) => path === "service").map(({ address }) => address);
    const addresses = new Set([
      ...targets,
      ...[node, ...peers].flatMap((each) => podAddresses.get(each) ?? []),
      ...services,
    ]);
    const args = [cniConfDir, "/proc", chains, String(own.length > 0 ? watchSeconds : 0), ...addresses];
    const script = hostScript(inspector.image, join(__dirname, "look.sh"), args, { answersInLog: true });
    const job = { purpose: "look at the host", containers: [script], answersInLog: true };
    const report = await inspector.prober.whileRepeating(own, answerOf(inspector, node, job));
    if (report === undefined) return;
    const host = readHostState(report);
    hosts.set(node, host);
    if (host.cniFiles.length === 0) inspector.gaps.add("the CNI configuration", `${cniConfDir} holds none`, node);
  });
  return hosts;
}

/** Tries the hosts' own network wherever pods fail to cross it. */
async function pingPeers(inspector: Inspector, known: Known & Pick<Evidence, "hosts">): Promise<Evidence["pings"]> {
  const pings = new Map<string, Map<string, number>>();
  const senders = [...known.hosts.keys()].filter((node) => failedCrossingsFrom(known.attempts, node).length > 0);
  await forEachNode(inspector.context, "pinging between the hosts", senders, async (node) => {
    const targets = failedCrossingsFrom(known.attempts, node).flatMap(({ to, address: pod }) =>
      [podTrafficAddress, nodeAddress].flatMap((addressOf) => {
        const [far, own] = [addressOf(known, to, pod), interfaceWith(known, node, addressOf(known, node, pod))];
        // Where two hosts have the same address, this one would answer itself.
        return far && own && !interfaceWith(known, node, far) ? [[far, `${far}=${own.mtu}`] as const] : [];
      }),
    );
    const args = ["/dev/termination-log", ...new Map(targets).values()];
    const script = { name: "ping", image: inspector.image, command: scriptCommand(join(__dirname, "ping.sh"), args) };
    const report = await answerOf(inspector, node, { purpose: "ping its peers", containers: [script] });
    const sizes = [...(report ?? "").matchAll(/^(\S+) (\d+)$/gm)];
    pings.set(node, new Map(sizes.map(([, address = "", size]) => [address, Number(size)])));
  });
  return pings;
}

interface Inspection extends Pick<Inspector, "gaps" | "unreached"> {
  /** The pods that look at the hosts run in the probe's namespace, with its image. */
  readonly probe: ProbeSettings;
  readonly startSeconds: number;
  readonly cniConfDir: string;
  readonly nodes: readonly NodeFacts[];
  /** The nodes whose hosts are looked at. */
  readonly inspected: readonly string[];
}

export async function gatherEvidence(
  context: StepContext,
  prober: Prober,
  traffic: TrafficResults,
  { probe, startSeconds, cniConfDir, nodes, inspected, gaps, unreached }: Inspection,
): Promise<Evidence> {
  const { api } = context;
  const { traits: network = noTraits, servesPods, servesNodes, image } = probe;
  const known = { ...traffic, network, cniConfDir, nodes: new Map(nodes.map((node) => [node.name, node])) };
  const jobOptions = { ...probe, timeoutMs: (startSeconds + pingSeconds) * 1000 };
  const jobs = await NodeJobs.open(context, jobOptions, await LiveNodes.follow(context));
  const inspector = { context, prober, jobs, gaps, image, nodes: known.nodes, unreached };
  const hosts = await inspectHosts(inspector, known, inspected);
  const pings = await pingPeers(inspector, { ...known, hosts });

  const fails = traffic.unnetworked.size > 0 || traffic.failures.length > 0;
  const [pods, services, dnsPods] = await Promise.all([
    readUnreadyAgents(api, fails ? network.agents.pods : [], nodes),
    readUnreadyAgents(api, fails ? network.agents.services : [], nodes),
    failedAt(traffic.attempts, "dns").length > 0 ? readDnsPods(api) : undefined,
  ]);
  const proxies = { ...(servesPods && { servesPods }), ...(servesNodes && { servesNodes }) };
  return { ...known, ...proxies, hosts, unreached, pings, unreadyAgents: { pods, services }, dnsPods };
}
