import type { V1Container, V1ContainerStatus, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import { hasStatus, type StepContext } from "../api/client";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { type Job, toolboxContainer } from "../state/job";
import { waitFor } from "../waiting";
import type { LiveNodes } from "./live-nodes";
import { explain, type PodError, PodErrorWatch, wasRejected } from "./pod-errors";
import { adviceOnPull, type PullSecrets, withPullSecrets } from "./pull-secrets";
import {
  lifetimeSeconds,
  newTemporaryObjects,
  temporaryMetadata,
  type TemporaryObjects,
  temporaryQuery,
} from "./temporary-objects";
import { runInWorker } from "./worker";

/** Where jobs run, and with which pull credentials. An agent's own namespace already allows privileged pods. */
interface JobSettings extends Pick<V1PodSpec, "serviceAccountName" | "imagePullSecrets">, PullSecrets {
  readonly namespace: string;
  readonly timeoutMs: number;
}

type Finished = (container: V1ContainerStatus) => boolean;

export type Image = Pick<V1Container, "image" | "imagePullPolicy">;

export const hasSucceeded: Finished = ({ state }) => state?.terminated?.exitCode === 0;

const hasDoneItsPart: Finished = (status) =>
  hasSucceeded(status) || (status.name === toolboxContainer && status.state?.running !== undefined);

/** Runtimes differ in whether a missing program fails the container's creation or its start. Both follow the pull. */
export const hasImage: Finished = ({ state }) =>
  state?.terminated !== undefined || /^(Create|Run)ContainerError$/.test(state?.waiting?.reason ?? "");

export function privileged(container: V1Container): V1Container {
  const securityContext = { privileged: true, runAsUser: 0 };
  return { ...container, securityContext, terminationMessagePolicy: "FallbackToLogsOnError" };
}

/** No program is in every image, so these containers name one that is in none: they are pulled, and never start. */
export function pullers(images: readonly Image[]): V1Container[] {
  return images.map((image, index) => ({ ...image, name: `image-${index}`, command: ["/weft-only-pulls"] }));
}

/** The kubelet has refused a job's pod, as it does when the node is full or short of disk space. */
export class NodeUnavailable extends Failure {}

/** Runs pods to completion on single nodes. */
export class NodeJobs {
  /** Finds a pod on the node that can run scripts, which saves starting one for each. */
  workerOn: ((node: string) => V1Pod | undefined) | undefined;
  private readonly errors = new PodErrorWatch();

  private constructor(
    private readonly context: StepContext,
    private readonly settings: JobSettings & TemporaryObjects,
    private readonly nodes: LiveNodes,
    private readonly pods: LiveList<V1Pod>,
  ) {}

  static async open(context: StepContext, settings: JobSettings, nodes: LiveNodes): Promise<NodeJobs> {
    const temporary = newTemporaryObjects(settings.namespace);
    const { api, signal } = context;
    const pods = await LiveList.follow<V1Pod>(api, paths.pods(settings.namespace), temporaryQuery(temporary), signal);
    return new NodeJobs(context, { ...settings, ...temporary }, nodes, pods);
  }

  /** Returns the output of the job's containers. */
  async run(node: string, job: Job, signal = this.context.signal): Promise<string> {
    const { containers, volumes = [] } = job;
    const worker = this.workerOn?.(node);
    const output = worker && (await runInWorker(this.context.api, worker, job, { ...this.settings, signal }));
    if (output !== undefined) return output;

    const spec = { hostPID: true, containers: containers.map(privileged), volumes: [...volumes] };
    return (await this.runPod(node, job, spec, hasDoneItsPart, signal)).trim();
  }

  async pull(node: string, images: readonly Image[], signal: AbortSignal): Promise<void> {
    await this.runPod(node, { purpose: "fetch the images" }, { containers: pullers(images) }, hasImage, signal);
  }

  private async runPod(
    node: string,
    { purpose, answersInLog }: Pick<Job, "purpose" | "answersInLog">,
    spec: V1PodSpec,
    finished: Finished,
    signal: AbortSignal,
  ): Promise<string> {
    const { api } = this.context;
    const { namespace, timeoutMs } = this.settings;
    const wanted = this.podFor(node, spec);
    const name = wanted.metadata?.name ?? "";
    const created = await api.apply(paths.pods(namespace, name), wanted).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      const reason = error.message.replace(`pods "${name}" is forbidden: `, "");
      throw new Failure(
        `could not ${purpose}: ${reason}\nNamespace ${namespace} must admit privileged pods, as the agent itself needs.`,
      );
    });
    const current = (): V1Pod => this.pods.get(name) ?? created;

    const check = (): V1ContainerStatus[] | PodError | undefined => {
      const { status, metadata } = current();
      const statuses = status?.containerStatuses ?? [];
      const unfinished = statuses.filter((container) => !finished(container));
      if (statuses.length > 0 && unfinished.length === 0) return statuses;
      if (this.nodes.isDown(node)) return { description: "the node is down" };
      return this.errors.errorOf({
        metadata,
        spec: wanted.spec,
        status: { ...status, containerStatuses: unfinished },
      });
    };
    try {
      const outcome = (await waitFor(check, { timeoutMs, signal })) ?? {
        description: `timed out after ${timeoutMs / 1000} s`,
      };
      if (Array.isArray(outcome)) {
        if (!answersInLog) return outcome.map(({ state }) => state?.terminated?.message ?? "").join("");
        return await api.getText(`${paths.pods(namespace, name)}/log`, { container: spec.containers[0]?.name ?? "" });
      }
      const message = await explain(api, current(), outcome);
      if (wasRejected(current())) throw new NodeUnavailable(message);
      const pullSecrets = wanted.spec?.imagePullSecrets?.flatMap((secret) => secret.name ?? []);
      const advice = await adviceOnPull(api, message, [namespace], { pullSecrets });
      throw new Failure(`could not ${purpose}: ${message}${advice ? `\n${advice}` : ""}`);
    } finally {
      await api.delete(paths.pods(namespace, name));
    }
  }

  private podFor(nodeName: string, spec: V1PodSpec): V1Pod {
    const { serviceAccountName, imagePullSecrets } = withPullSecrets(this.settings, this.settings);
    return {
      apiVersion: "v1",
      kind: "Pod",
      metadata: temporaryMetadata(this.settings, "job"),
      spec: {
        nodeName,
        hostNetwork: true,
        tolerations: [{ operator: "Exists" }],
        restartPolicy: "Never",
        activeDeadlineSeconds: lifetimeSeconds,
        terminationGracePeriodSeconds: 0,
        automountServiceAccountToken: false,
        enableServiceLinks: false,
        serviceAccountName,
        imagePullSecrets,
        ...spec,
      },
    };
  }
}
