import { randomBytes } from "node:crypto";
import type { V1Pod, V1Service } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { labels, systemNamespace } from "../marks";
import { explain, isReady, TroubleWatch } from "../pod-trouble";
import type { StepContext } from "../steps/context";
import { allFinished, waitFor } from "../waiting";
import { type Check, type CheckResult, hostAndPort, readResults } from "./checks";
import { checkSeconds, clientPod, dnsSeconds, type ProbeRun, service, witnessPod, witnessPort } from "./objects";

const startMs = 120_000;
const finishMs = startMs + (checkSeconds + dnsSeconds) * 1000;

/** A node's check results, or why its pod gave none. */
export type ProbeOutcome = readonly CheckResult[] | string;

/** Removes the probe's objects: one run's, or those of all runs. */
export async function removeProbeObjects(api: Api, namespace: string, runId?: string): Promise<void> {
  const query = { labelSelector: runId === undefined ? labels.probeRun : `${labels.probeRun}=${runId}` };
  // Kubernetes 1.22 cannot delete a collection of Services.
  const { items: services } = await api.list<V1Service>(paths.services(namespace), query);
  await Promise.all([
    api.delete(paths.pods(namespace), query),
    ...services.map(({ metadata }) => api.delete(paths.services(namespace, metadata?.name))),
  ]);
}

/** Sends traffic from new pods to witness pods, which live as long as this object. */
export class Prober {
  private serial = 0;
  private readonly troubles = new TroubleWatch();
  private podChecks: Check[] = [];
  private standingChecks: Check[] = [];

  private constructor(
    private readonly context: StepContext,
    private readonly run: ProbeRun,
    private readonly pods: LiveList<V1Pod>,
  ) {}

  /** Runs `work` with witnesses on the given nodes. The first node also holds the Services' two endpoints. */
  static async with<T>(
    context: StepContext,
    place: Omit<ProbeRun, "id">,
    witnessNodes: readonly [string, ...string[]],
    work: (prober: Prober) => Promise<T>,
  ): Promise<T> {
    const { api, signal } = context;
    const run = { ...place, id: randomBytes(3).toString("hex") };
    const query = { labelSelector: `${labels.probeRun}=${run.id}` };
    const prober = new Prober(context, run, await LiveList.follow(api, paths.pods(run.namespace), query, signal));
    try {
      await prober.setUp(witnessNodes);
      return await work(prober);
    } finally {
      await removeProbeObjects(api, run.namespace, run.id);
    }
  }

  /** Probes the nodes side by side. */
  async probe(nodes: readonly string[]): Promise<Map<string, ProbeOutcome>> {
    const { api } = this.context;
    // Rules for an older Service stay in the kernel whatever becomes of the proxy. Only a new one shows that it works.
    const fresh = await this.createService();
    const outcomes = await allFinished(
      nodes.map(async (node) => {
        const elsewhere = this.podChecks.filter(({ peer }) => peer !== node);
        const podChecks = elsewhere.length > 0 ? elsewhere : this.podChecks;
        const checks = [...podChecks, ...serviceChecks(fresh, "a new Service"), ...this.standingChecks];
        return [node, await this.probeFrom(node, checks)] as const;
      }),
    );
    await api.delete(paths.services(this.run.namespace, fresh.metadata?.name));
    return new Map(outcomes);
  }

  private async setUp([first, ...others]: readonly [string, ...string[]]): Promise<void> {
    const [standing, cluster, [endpoint, twin, ...witnesses]] = await allFinished([
      this.createService(),
      clusterChecks(this.context.api),
      allFinished([
        this.startWitness(first, "endpoint"),
        this.startWitness(first, "endpoint"),
        ...others.map((node) => this.startWitness(node, "witness")),
      ]),
    ]);
    const trouble = [endpoint, twin].find((witness) => typeof witness === "string");
    if (trouble !== undefined) throw new Failure(`The probe's pods do not start on ${first}: ${trouble}`);
    // A node where another witness does not start is left to its own probe, which will fail in the same way.
    this.podChecks = [endpoint, ...witnesses].flatMap((witness) => (typeof witness === "object" ? witness : []));
    this.standingChecks = [...serviceChecks(standing, "an older Service"), ...cluster];
  }

  /** Returns the checks that reach the witness, or why it did not start. */
  private async startWitness(node: string, role: "endpoint" | "witness"): Promise<Check[] | string> {
    const pod = await this.runPod(witnessPod(this.run, this.serial++, node, role), isReady, startMs);
    if (typeof pod === "string") return pod;
    return (pod.status?.podIPs ?? []).map(({ ip }) => ({
      kind: "pod",
      target: hostAndPort(ip, witnessPort),
      subject: `a pod on ${node} (${ip})`,
      peer: node,
    }));
  }

  private async probeFrom(node: string, checks: readonly Check[]): Promise<ProbeOutcome> {
    const exitOf = (pod: V1Pod): { message?: string } | undefined =>
      pod.status?.containerStatuses?.[0]?.state?.terminated;
    const wanted = clientPod(this.run, this.serial++, node, checks);
    const pod = await this.runPod(wanted, (live) => exitOf(live) !== undefined, finishMs);
    await this.context.api.delete(paths.pods(this.run.namespace, wanted.metadata?.name));
    return typeof pod === "string" ? `a new pod does not run: ${pod}` : readResults(checks, exitOf(pod)?.message ?? "");
  }

  /** Creates a pod and returns it once `reached` holds, or else what kept it from that. */
  private async runPod(wanted: V1Pod, reached: (pod: V1Pod) => boolean, timeoutMs: number): Promise<V1Pod | string> {
    const { api, signal } = this.context;
    const name = wanted.metadata?.name ?? "";
    const created = await api.apply(paths.pods(this.run.namespace, name), wanted);
    const current = (): V1Pod => this.pods.get(name) ?? created;
    const settled = (): boolean => reached(current()) || this.troubles.troubleOf(current()) !== undefined;

    const started = await waitFor(() => settled() || current().status?.phase !== "Pending", {
      timeoutMs: startMs,
      signal,
    });
    if (started) await waitFor(settled, { timeoutMs, signal });
    const pod = current();
    if (reached(pod)) return pod;
    const description = started ? "it did not finish in time" : `it has not started after ${startMs / 1000} s`;
    return explain(api, pod, this.troubles.troubleOf(pod) ?? { description });
  }

  private createService(): Promise<V1Service> {
    const wanted = service(this.run, this.serial++);
    return this.context.api.apply(paths.services(this.run.namespace, wanted.metadata?.name), wanted);
  }
}

function serviceChecks({ spec }: V1Service, subject: string): Check[] {
  return (spec?.clusterIPs ?? []).map((ip) => ({
    kind: "service",
    target: hostAndPort(ip, witnessPort),
    subject: `${subject} (${ip})`,
  }));
}

/** The API's Service, and then DNS if the cluster has it. probe.sh expects DNS last. */
async function clusterChecks(api: Api): Promise<Check[]> {
  const [{ spec }, dns] = await Promise.all([
    api.get<V1Service>(paths.services("default", "kubernetes")),
    api.list<V1Service>(paths.services(systemNamespace), { labelSelector: "k8s-app=kube-dns" }),
  ]);
  const ip = spec?.clusterIP ?? "";
  const apiCheck: Check = {
    kind: "api",
    target: hostAndPort(ip, spec?.ports?.[0]?.port ?? 443),
    subject: `the API's Service (${ip})`,
  };
  return dns.items.length > 0 ? [apiCheck, { kind: "dns", target: ip, subject: "the cluster's DNS" }] : [apiCheck];
}
