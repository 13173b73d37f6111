// Inspects the hosts, with privileged pods that only read and ping.
import { join } from "node:path";
import type { StepContext } from "../api/client";
import { Failure, type Failures } from "../failure";
import type { NodeJobs } from "../nodes/node-jobs";
import { type Attempt, crosses, failedAt } from "../probe/attempts";
import { scriptCommand } from "../scripts";
import { hostScript, type Job } from "../state/job";
import type { NodeFacts } from "../state/nodes";
import { type Evidence, type Gaps, interfaceWith, nodeAddress, podTrafficAddress } from "./evidence";
import { type HostState, readHostState } from "./host";
import { describeUnreached, whyUndelivered } from "./node-address";
import { forEachNode } from "./traffic";

interface Inspector {
  readonly context: StepContext;
  readonly jobs: NodeJobs;
  readonly image: string;
  readonly gaps: Gaps;
  readonly nodes: ReadonlyMap<string, NodeFacts>;
  /** Gains the nodes whose log does not come. For credentials that may not use `nodes/proxy`, that is the first sign. */
  readonly unreached: Failures;
}

type Known = Pick<Evidence, "attempts" | "podAddresses" | "nodes" | "network" | "cniConfDir">;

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

export async function inspectHosts(
  inspector: Inspector,
  { attempts, podAddresses, network, cniConfDir }: Known,
  nodes: readonly string[],
): Promise<Map<string, HostState>> {
  const hosts = new Map<string, HostState>();
  const crossings = attempts.filter(crosses).filter(({ layer }) => layer === "pod");
  const chains = ["KUBE-", ...network.chains].join("|");
  await forEachNode(inspector.context, "looking at the hosts", nodes, async (node) => {
    const peers = crossings.flatMap(({ from, to }) => (from === node ? to : to === node ? from : []));
    const targets = crossings.filter(({ from }) => from === node).map(({ address }) => address);
    const pods = new Set([...targets, ...peers.flatMap((peer) => podAddresses.get(peer) ?? [])]);
    const args = [cniConfDir, "/proc", chains, ...pods];
    const script = hostScript(inspector.image, join(__dirname, "look.sh"), args, { answersInLog: true });
    const job = { purpose: "look at the host", containers: [script], answersInLog: true };
    const report = await answerOf(inspector, node, job);
    if (report === undefined) return;
    const host = readHostState(report);
    hosts.set(node, host);
    if (host.cniFiles.length === 0) inspector.gaps.add("the CNI configuration", `${cniConfDir} holds none`, node);
  });
  return hosts;
}

/** Tries the hosts' own network wherever pods fail to cross it. */
export async function pingPeers(
  inspector: Inspector,
  known: Known & Pick<Evidence, "hosts">,
): Promise<Evidence["pings"]> {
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
