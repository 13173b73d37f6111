import type { V1Pod, V1Service } from "@kubernetes/client-node";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { litterQuery, newLitter, removeLeftovers } from "../leftovers";
import { explain, isReady, TroubleWatch } from "../pod-trouble";
import type { StepContext } from "../steps/context";
import { scoped, waitFor } from "../waiting";
import { asBlocked } from "./blocked";
import { type Check, type CheckResult, readResults } from "./checks";
import { clientPod, type ProbeRun, service, type ServiceAge, witnessPod } from "./objects";
import type { Patience, ProbeSettings } from "./settings";

/** A pod on a node that has gone down never ends. */
const graceMs = 10_000;

/** The pods and Services of one run of the probe, which live until it is closed. */
export class ProbePods {
  private serial = 0;
  private readonly troubles = new TroubleWatch();

  private constructor(
    private readonly context: StepContext,
    readonly run: ProbeRun,
    private readonly pods: LiveList<V1Pod>,
  ) {}

  static async open(context: StepContext, settings: ProbeSettings & Patience): Promise<ProbePods> {
    const run = { ...settings, ...newLitter(settings.namespace) };
    const pods = await LiveList.follow<V1Pod>(context.api, paths.pods(run.namespace), litterQuery(run), context.signal);
    return new ProbePods(context, run, pods);
  }

  async close(): Promise<void> {
    await removeLeftovers(this.context.api, this.run);
    await this.awaitReleased(() => this.pods.items.length === 0);
  }

  /** Returns the pod once it is Ready, or why it did not start. */
  startWitness(node: string, role: "endpoint" | "witness"): Promise<V1Pod | string> {
    return this.runPod(witnessPod(this.run, this.serial++, node, role), isReady, this.context.signal);
  }

  /** Whether a witness is still as it started. */
  isServing({ metadata }: V1Pod): boolean {
    const live = this.pods.get(metadata?.name ?? "");
    return live !== undefined && !live.metadata?.deletionTimestamp && isReady(live);
  }

  /** Makes the checks from a new pod on the node. Returns their results, or why the pod gave none. */
  async sendFrom(
    node: string,
    checks: readonly Check[],
    signal: AbortSignal,
    timeoutSeconds = this.run.timeoutSeconds,
  ): Promise<CheckResult[] | string> {
    const exitOf = (pod: V1Pod): { message?: string } | undefined =>
      pod.status?.containerStatuses?.[0]?.state?.terminated;
    const wanted = clientPod({ ...this.run, timeoutSeconds }, this.serial++, node, checks);
    const name = wanted.metadata?.name ?? "";
    const log: string[] = [];
    const isLogged = (): boolean => readResults(checks, log.join("\n")).every(({ outcome }) => outcome !== "no-result");
    const pod = await scoped([signal], (listening) => {
      void this.overhear(name, log, listening);
      return this.runPod(wanted, (live) => exitOf(live) !== undefined || isLogged(), signal, timeoutSeconds);
    });
    await this.context.api.delete(paths.pods(this.run.namespace, name));
    await this.awaitReleased(() => !this.pods.get(name));
    return typeof pod === "string" ? pod : readResults(checks, exitOf(pod)?.message ?? log.join("\n"));
  }

  createService(age: ServiceAge, type?: "NodePort"): Promise<V1Service> {
    const wanted = service(this.run, this.serial++, age);
    const path = paths.services(this.run.namespace, wanted.metadata?.name);
    return this.create(path, { ...wanted, spec: { ...wanted.spec, type } });
  }

  /** A kubelet takes up to a second to notice that a pod has ended. Its log tells at once. */
  private async overhear(name: string, log: string[], signal: AbortSignal): Promise<void> {
    const path = `${paths.pods(this.run.namespace, name)}/log`;
    try {
      await waitFor(() => this.pods.get(name)?.status?.phase === "Running", { timeoutMs: Infinity, signal });
      for await (const line of this.context.api.follow(path, { follow: "true" }, signal)) log.push(line);
    } catch {
      // Not every API server can reach its kubelets, and the pod's status will say the same.
    }
  }

  /** What comes next may restart the agent, which would then never hear that these pods have gone. */
  private async awaitReleased(areGone: () => boolean): Promise<void> {
    if (!this.run.needsGrace) return;
    const wait = { timeoutMs: graceMs, signal: new AbortController().signal };
    await waitFor(() => this.context.signal.aborted || areGone(), wait);
  }

  /** Creates a pod and returns it once `reached` holds, or else what kept it from that. */
  private async runPod(
    wanted: V1Pod,
    reached: (pod: V1Pod) => boolean,
    signal: AbortSignal,
    timeoutSeconds = this.run.timeoutSeconds,
  ): Promise<V1Pod | string> {
    const { startSeconds, dnsSeconds } = this.run;
    const startMs = startSeconds * 1000;
    const name = wanted.metadata?.name ?? "";
    const created = await this.create(paths.pods(this.run.namespace, name), wanted);
    const current = (): V1Pod => this.pods.get(name) ?? created;
    const settled = (): boolean => reached(current()) || this.troubles.troubleOf(current()) !== undefined;

    const started = await waitFor(() => settled() || current().status?.phase !== "Pending", {
      timeoutMs: startMs,
      signal,
    });
    if (started) await waitFor(settled, { timeoutMs: startMs + (2 * timeoutSeconds + dnsSeconds) * 1000, signal });
    const pod = current();
    if (reached(pod)) return pod;
    const description = started ? "it did not finish in time" : `it has not started after ${startSeconds} s`;
    return explain(this.context.api, pod, this.troubles.troubleOf(pod) ?? { description });
  }

  private async create<T extends object>(path: string, object: T): Promise<T> {
    try {
      return await this.context.api.apply(path, object);
    } catch (error) {
      throw asBlocked(this.run.namespace, error);
    }
  }
}
