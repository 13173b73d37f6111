import type { V1Pod } from "@kubernetes/client-node";
import { paths } from "../../api/paths";
import { Failure } from "../../failure";
import { oldServiceJob } from "../../nodes/host-jobs";
import type { NodeJobs } from "../../nodes/node-jobs";
import { isStatic } from "../../state/facts";
import type { StepContext } from "../../api/context";
import { waitFor } from "../../waiting";
import type { OldService } from "../../state/change";
import type { Policy } from "../policy";

/** Returns once the old service has stopped on the node, and nothing can start it. */
export async function stopOldService(
  { api, signal }: StepContext,
  jobs: NodeJobs,
  { probe, nodeTimeoutMs }: Policy,
  old: OldService,
  node: string,
): Promise<void> {
  const staticPods = async (): Promise<(string | undefined)[]> => {
    const { items } = await api.list<V1Pod>(paths.pods(), { fieldSelector: `spec.nodeName=${node}` });
    return items.filter(isStatic).map(({ metadata }) => metadata?.uid);
  };
  const before = "staticPod" in old ? await staticPods() : [];
  const answer = await jobs.run(node, oldServiceJob("stop", probe.image, old));
  if (before.length === 0 || answer !== "stopped") return;

  // The kubelet removes a static pod from the API once it has ended. Its name need not be its file's.
  const oneHasEnded = async (): Promise<boolean> => {
    const now = await staticPods();
    return before.some((uid) => !now.includes(uid));
  };
  if (!(await waitFor(oneHasEnded, { timeoutMs: nodeTimeoutMs, signal, everyMs: 500 }))) {
    throw new Failure("the static pod has not stopped, though its manifest is gone");
  }
}
