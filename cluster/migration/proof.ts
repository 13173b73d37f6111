// Proves the new plugin's data path before it has any pod: each node sends to its peers' own addresses in the new range.
import type { V1Pod } from "@kubernetes/client-node";
import { endpointAt } from "../endpoint";
import type { Failures } from "../failure";
import { systemNamespace } from "../names";
import { mapInBatches } from "../nodes/each-node";
import type { LockedContext } from "../nodes/node-work";
import { newTemporaryObjects } from "../nodes/temporary-objects";
import { type Attempt, blameAt, suspectsOf } from "../probe/attempts";
import { type Check, hasPassed } from "../probe/checks";
import { serverPortIn } from "../probe/objects";
import { peersOf } from "../probe/peers";
import { ProbePods } from "../probe/pods";
import { retry } from "../probe/retry";
import { failed, passed } from "../probe/senders";
import { Shells } from "../probe/shells";
import type { Policy } from "../rollout/policy";
import type { Side } from "../state/migration";
import { allFinished } from "../waiting";

interface Host {
  readonly pod: V1Pod;
  /** The node's own address in the new range. */
  readonly address: string;
}

class Proof {
  readonly failures: Failures = new Map();
  private readonly hosts = new Map<string, Host>();

  constructor(
    private readonly pods: ProbePods,
    private readonly shells: Shells,
    private readonly side: Side,
    private readonly policy: Policy,
    private readonly signal: AbortSignal,
  ) {}

  async enlist(node: string): Promise<void> {
    const { pods, side, policy, signal } = this;
    const starting = { timeoutMs: policy.nodeTimeoutMs, signal };
    const obstacle = await pods.startHost(node, { namespace: systemNamespace }, starting);
    const pod = pods.on(node, "host");
    if (!pod) {
      this.failures.set(node, `the probe's pod does not run: ${obstacle?.reason ?? "it has stopped"}`);
      return;
    }
    const [range = ""] = side.ranges;
    const { outcome, detail } = await this.retry(async () => {
      const [address] = (await this.shells.ask(pod, "address", range)) ?? [];
      if (address) this.hosts.set(node, { pod, address });
      return address ? passed : failed(`${side.plugin} has given the node no address in ${range}`);
    });
    if (outcome !== "ok") this.failures.set(node, detail ?? "");
  }

  async sendBetweenAll(): Promise<void> {
    const names = [...this.hosts.keys()];
    const fromNode = (node: string): Promise<Attempt[]> =>
      allFinished(peersOf(node, names).map((peer) => this.send(node, peer)));
    const attempts = (await mapInBatches(names, fromNode)).flat();
    const blame = blameAt(attempts, "pod");
    for (const attempt of attempts.filter((each) => !each.passed)) {
      for (const node of suspectsOf(attempt, blame)) {
        this.failures.set(node, [this.failures.get(node), attempt.seen].filter(Boolean).join("\n"));
      }
    }
  }

  private async send(from: string, to: string): Promise<Attempt> {
    const [sender, receiver] = [this.hosts.get(from), this.hosts.get(to)] as [Host, Host];
    const { address } = receiver;
    const endpoint = endpointAt(address, serverPortIn(receiver.pod));
    const observation = await this.retry(async () => {
      if (!(await this.shells.ask(sender.pod, "who", endpoint))) return failed(`cannot reach ${to} at ${address}`);
      const echo = await this.shells.ask(sender.pod, "echo", endpoint);
      return echo ? passed : failed(`reaches ${to} at ${address} with small packets, but not with 64 kB`);
    });
    const seen = `${from} ${observation.outcome === "no-result" ? "could not try: " : ""}${observation.detail ?? ""}`;
    return { layer: "pod", from, to, address, passed: hasPassed(observation), seen };
  }

  private retry(attempt: Check["attempt"]): ReturnType<typeof retry> {
    return retry({ attempt }, { timeoutMs: this.policy.probe.timeoutSeconds * 1000, outageMs: 0, signal: this.signal });
  }
}

/** Returns the nodes that fail. */
export async function proveDataPath(
  { context, interrupted }: LockedContext,
  names: readonly string[],
  side: Side,
  policy: Policy,
): Promise<Failures> {
  const run = { ...policy.probe, ...newTemporaryObjects(systemNamespace) };
  const [pods, shells] = [await ProbePods.open(context, run, undefined), new Shells(context.api)];
  const proof = new Proof(pods, shells, side, policy, interrupted);
  try {
    await mapInBatches(names, (node) => proof.enlist(node));
    await proof.sendBetweenAll();
    return proof.failures;
  } finally {
    shells.close();
    await pods.close();
  }
}
