import type { CoreV1Event, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { messageOf } from "../failure";
import { isReady } from "../state/placement";
import { indent } from "../wording";

const logLines = 8;
/** Enough to reach past a crash's call frames. */
const linesRead = 200;
/** The log of a node that is gone never comes, and a rollback is waiting. */
const logTimeoutMs = 5000;
/** One crash at start-up is common: an agent may come up before the Service that it needs. */
const crashesTolerated = 1;
const fatalReasons = ["ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"];
const pullReasons = ["ErrImagePull", "ImagePullBackOff"];
/** Long enough for the kubelet's second attempt. */
const pullTimeoutMs = 20_000;
/** A kubelet that has just started, or has lost the API server, gives these as config errors until its caches fill. */
const emptyCache = /services have not yet been read|failed to sync \w+ cache/;
const cacheTimeoutMs = 90_000;

export interface PodError {
  readonly description: string;
  /** The container whose log may say more. */
  readonly crashed?: string;
}

/** Whether the kubelet has refused or evicted the pod, which says nothing of the network. */
export function wasRejected({ status }: V1Pod): boolean {
  return status?.phase === "Failed" && Boolean(status.message);
}

function containersOf(pod: V1Pod): V1ContainerStatus[] {
  return [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
}

/**
 * Whether the pod has failed and not recovered. The kubelet's pauses between attempts grow to five minutes, and an
 * attempt that is under way may yet die of a cause that has been fixed since it began.
 */
export function isStuck(pod: V1Pod): boolean {
  return (
    !isReady(pod) &&
    containersOf(pod).some(
      ({ state, restartCount }) =>
        restartCount > 0 || (state?.waiting?.reason?.endsWith("BackOff") ?? Boolean(state?.terminated?.exitCode)),
    )
  );
}

/** Tells a pod that will not start from one that is slow, so that nobody waits for a timeout. */
export class PodErrorWatch {
  private readonly waitingSince = new Map<string, number>();

  errorOf(pod: V1Pod): PodError | undefined {
    if (wasRejected(pod)) return { description: pod.status?.message ?? "" };
    return containersOf(pod)
      .map((container) => this.containerError(pod, container))
      .find(Boolean);
  }

  private containerError(
    pod: V1Pod,
    { name, image, state, lastState, restartCount }: V1ContainerStatus,
  ): PodError | undefined {
    const { reason = "", message = reason } = state?.waiting ?? {};
    const after = (timeoutMs: number, description: string): PodError | undefined => {
      const key = `${pod.metadata?.uid ?? ""}/${name}/${timeoutMs}`;
      const since = this.waitingSince.get(key) ?? Date.now();
      this.waitingSince.set(key, since);
      return Date.now() - since < timeoutMs ? undefined : { description };
    };
    if (emptyCache.test(message)) return after(cacheTimeoutMs, message);
    if (fatalReasons.includes(reason)) return { description: message };
    if (pullReasons.includes(reason)) return after(pullTimeoutMs, `image ${image} cannot be pulled: ${message}`);

    const exit = state?.terminated ?? (reason === "CrashLoopBackOff" ? lastState?.terminated : undefined);
    if (!exit?.exitCode) return undefined;
    // A container that writes a termination message has said why it will not run.
    if (exit.message) return { description: exit.message.trim() };
    if (restartCount < crashesTolerated && pod.spec?.restartPolicy !== "Never") return undefined;
    return { description: `container ${name} exits with status ${exit.exitCode}`, crashed: name };
  }
}

/** The agents are Go programs, whose crashes say their cause first and then list call frames. */
const goFrames = /^(?:goroutine \d+ .*:|.*\n\t\S+\.(?:go|s):\d+.*|)\n/gm;

/** The end of a container's log, indented for a message. */
export async function lastLines(api: Api, { metadata }: V1Pod, container: string): Promise<string> {
  const reading = api
    .getText(`${paths.pods(metadata?.namespace, metadata?.name)}/log`, { container, tailLines: String(linesRead) })
    .catch((error: unknown) => `(they cannot be read: ${messageOf(error)})`);
  const timedOut = new Promise<string>((resolve) => {
    setTimeout(resolve, logTimeoutMs, "(the node does not send them)").unref();
  });
  const log = await Promise.race([reading, timedOut]);
  const lines = log.replace(goFrames, "").trimEnd().split("\n").slice(-logLines);
  return indent(lines.join("\n") || "(none)", "  | ");
}

/** Adds what the cluster knows: a crashed container's last lines, or else the pod's last warning. */
export async function explain(api: Api, pod: V1Pod, { description, crashed }: PodError): Promise<string> {
  const { namespace, uid = "" } = pod.metadata ?? {};
  if (crashed) return `${description}. Its last lines:\n${await lastLines(api, pod, crashed)}`;
  try {
    if (pod.status?.phase !== "Pending" || containersOf(pod).some(hasErrorMessage)) return description;
    const fieldSelector = `involvedObject.uid=${uid},type=Warning`;
    const warning = (await api.list<CoreV1Event>(paths.events(namespace), { fieldSelector })).items.at(-1)?.message;
    return warning ? `${description}: ${warning}` : description;
  } catch {
    // The failure is still worth reporting without its details.
    return description;
  }
}

function hasErrorMessage({ state, lastState }: V1ContainerStatus): boolean {
  return Boolean(state?.waiting?.message ?? state?.terminated?.message ?? lastState?.terminated?.message);
}
