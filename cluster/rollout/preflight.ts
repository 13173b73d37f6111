// Before a rollout stops any pod: pull the images, check the hosts, save their CNI files, and take the baselines.
import type { V1ContainerStatus } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { Countdown } from "../countdown";
import { describeByNode, Failure, type Failures } from "../failure";
import type { AgentPods } from "../nodes/agent-pods";
import { onEachNode, probeBatchSize } from "../nodes/each-node";
import { filesJob } from "../nodes/host-jobs";
import { hasImage, hasSucceeded, type Image, NodeUnavailable, privileged, pullers } from "../nodes/node-jobs";
import { adviceOnPull, withPullSecrets } from "../nodes/pull-secrets";
import { workerContainer, workerName } from "../nodes/worker";
import type { Change } from "../state/change";
import { containersIn } from "../state/daemon-set";
import type { Job } from "../state/job";
import { type Baseline, nodesOf, type OutdatedNode } from "../state/journal";
import { allFinished, inBatches } from "../waiting";
import { count, listOf } from "../wording";
import { lackedTraffic } from "./baseline";
import { requireDrainable } from "./drain";
import type { RolloutTools } from "./live-run";
import { reasonToSkip } from "./policy";
import { strategyOf } from "./strategies";
import { baselineUserChecks } from "./user-checks";
import { webhookNodes } from "./webhooks";

const busyboxRemedy =
  "\nSet weft:rollout.probe.image to a busybox that the nodes can pull, or mirror what `weft images` lists.";

function isAlwaysPulled({ image = "", imagePullPolicy }: Image): boolean {
  const isPinned = /[:@][^/]+$/.test(image) && !image.endsWith(":latest");
  return imagePullPolicy ? imagePullPolicy === "Always" : !isPinned;
}

/**
 * The images that a node may lack. A Node's own image list may be minutes old, so only an image in use there counts as
 * present.
 * @param mode The mode that the node comes from.
 */
export function imagesToPull(
  { daemonSet, move }: Pick<Change, "daemonSet" | "move">,
  mode: string,
  inUse: readonly (string | undefined)[],
): Image[] {
  const own = strategyOf(move).keepsAgent ? containersIn(daemonSet.spec?.template) : [];
  const all = [...own, ...(move.clear[mode]?.containers ?? [])];
  return all
    .filter(({ image }, index) => all.findIndex((other) => other.image === image) === index)
    .filter((each) => isAlwaysPulled(each) || !inUse.includes(each.image))
    .map(({ image, imagePullPolicy }) => ({ image, imagePullPolicy }));
}

/** The probe's host pod pulls the images and runs the check, and then stays for the scripts of the whole rollout. */
async function startHostPod(
  tools: RolloutTools,
  node: string,
  images: readonly Image[],
  check: Job | undefined,
): Promise<void> {
  const { context, policy, rollout, traffic, home, interrupted } = tools;
  const pulling = pullers(images);
  const hasScripts = rollout.move.files.length > 0 || strategyOf(rollout.move).inspect !== undefined;
  const working = [...(check?.containers ?? []), ...(hasScripts ? [workerContainer(policy.probe.image)] : [])];
  const isPuller = (name = ""): boolean => pulling.some((container) => container.name === name);
  const isDone = (status: V1ContainerStatus): boolean => {
    if (status.name === workerName) return status.state?.running !== undefined;
    return isPuller(status.name) ? hasImage(status) : hasSucceeded(status);
  };
  const containers = [...pulling, ...working.map(privileged)];
  const extras = { containers, volumes: [...(check?.volumes ?? [])], hostPID: working.length > 0 };
  const { host } = await traffic.pods.startProbePods(node, interrupted, { extras, isDone });
  if (!host) return;
  if (host.kind === "refused") {
    throw new Failure(
      `${host.reason}\nNamespace ${home.namespace} must admit privileged pods, as the agent itself needs.`,
    );
  }
  if (host.kind !== "container") throw new NodeUnavailable(host.reason);
  const isCheck = check?.containers.some(({ name }) => name === host.container) && !host.reason.includes("be pulled");
  const secrets = withPullSecrets(home, policy.probe).imagePullSecrets?.flatMap(({ name }) => name ?? []);
  const advice = await adviceOnPull(context.api, host.reason, [home.namespace], { pullSecrets: [...new Set(secrets)] });
  throw new Failure(
    `could not ${isCheck ? (check?.purpose ?? "") : "fetch the images"}: ${host.reason}${advice ? `\n${advice}` : ""}`,
  );
}

/** Returns the name of what the agent replaces on the node, if anything. */
async function prepareNode(
  tools: RolloutTools,
  change: Change,
  { node, mode }: OutdatedNode,
  pods?: AgentPods,
): Promise<string | undefined> {
  const { jobs, policy, rollout, interrupted } = tools;
  const { files } = rollout.move;
  const strategy = strategyOf(rollout.move);
  const { image } = policy.probe;
  const images = imagesToPull(change, mode, pods?.imagesInUseOn(node) ?? []);
  const check = !strategy.keepsAgent || mode !== change.move.mode ? rollout.move.check : undefined;
  if (policy.drainTimeoutMs !== undefined) await requireDrainable(tools.context.api, node);
  if (policy.gate === "traffic") {
    await startHostPod(tools, node, images, check);
  } else {
    if (images.length > 0) await jobs.pull(node, images, interrupted);
    if (check) await jobs.run(node, check, interrupted);
  }
  if (files.length > 0) {
    await jobs.run(node, filesJob("save", image, { agent: change.agent, rolloutId: rollout.id, files }), interrupted);
  }
  return strategy.inspect?.(tools, node);
}

/**
 * A node keeps its baseline if a pod of this rollout could affect a new one, which would hide that pod's faults.
 * Returns the nodes that could not be checked.
 */
async function takeBaselines(tools: RolloutTools, due: readonly string[]): Promise<Failures> {
  const { context, policy, rollout, traffic, interrupted } = tools;
  const touched = new Set(nodesOf(rollout.moved));
  const kept = new Map([...touched].map((node): [string, Baseline] => [node, { node, failed: [] }]));
  const hasNodesUnderTest = rollout.inFlight.length + rollout.soaking.length > 0;
  for (const baseline of rollout.baselines) {
    if (touched.has(baseline.node) || (hasNodesUnderTest && due.includes(baseline.node))) {
      kept.set(baseline.node, { ...baseline, isSkipped: undefined });
    }
  }
  const lacking = due.filter((node) => !kept.has(node));
  const isProbed = policy.gate === "traffic" && lacking.length > 0;
  if (isProbed) context.report("sending traffic, to learn what works before the change");
  const [{ baselines, unchecked }, withWebhook] = await allFinished([
    isProbed
      ? traffic.takeBaselines(lacking, interrupted, !rollout.move.provenByTraffic)
      : { baselines: lacking.map((node): Baseline => ({ node, failed: [] })), unchecked: new Map<string, string>() },
    webhookNodes(context.api),
  ]);
  const fresh = baselines.filter(({ node }) => lacking.includes(node));
  rollout.baselines = [
    ...kept.values(),
    ...fresh.map((each) => (withWebhook.has(each.node) ? { ...each, hasWebhook: true } : each)),
  ];
  const broken = nodesOf(fresh.filter(lackedTraffic));
  if (broken.length > 0) {
    context.report(`checks already fail on ${listOf(broken)}; the first node must pass, or get better`);
  }
  return unchecked;
}

/** The API takes a DaemonSet with a PriorityClass that does not exist, and then refuses each of its pods. */
async function requirePriorityClass(api: Api, { agent, daemonSet }: Change): Promise<void> {
  const name = daemonSet.spec?.template.spec?.priorityClassName;
  const isBuiltIn = name === "system-node-critical" || name === "system-cluster-critical";
  if (name && !isBuiltIn && !(await api.find(paths.priorityClasses(name)))) {
    throw new Failure(`${agent} cannot be changed: the cluster has no PriorityClass ${name}.`);
  }
}

/**
 * Prepares all nodes that are due, and fails if one cannot take the change. A node that cannot be checked gets no
 * baseline, and so keeps its pod.
 * @param pods The agent's pods, if it has a DaemonSet yet.
 */
export async function preflight(tools: RolloutTools, change: Change, pods: AgentPods | undefined): Promise<Failures> {
  const { context, nodes, policy, rollout, journal, interrupted } = tools;
  const unchecked: Failures = new Map();
  const reasonFor = (name: string): string | undefined => {
    const node = nodes.get(name);
    return node ? reasonToSkip(node, policy) : "deleted";
  };
  const due = (): OutdatedNode[] => journal.behind.filter(({ node }) => !reasonFor(node) && !unchecked.has(node));

  await requirePriorityClass(context.api, change);
  if (due().length > 0) context.report(`fetching images and checking ${count(due().length, "node")}`);
  const replaced = new Map<string, string>();
  const progress = new Countdown(due().length, probeBatchSize);
  for (const batch of inBatches(due(), probeBatchSize)) {
    const failures = await onEachNode(batch, interrupted, async (outdated) => {
      try {
        const old = await prepareNode(tools, change, outdated, pods);
        if (old !== undefined) replaced.set(outdated.node, old);
      } catch (error) {
        if (!(error instanceof NodeUnavailable)) throw error;
        unchecked.set(outdated.node, error.message);
      }
    });
    // A node that has only just gone down is skipped like any other.
    for (const [node, reason] of failures) {
      if (reasonFor(node)) failures.delete(node);
      else if (reason.includes(`${policy.probe.image} cannot be pulled`)) failures.set(node, reason + busyboxRemedy);
    }
    if (failures.size > 0) throw new Failure(`${change.agent} cannot be changed.\n${describeByNode(failures)}`);
    if (progress.total > probeBatchSize) context.report(`nodes checked ${progress.after(batch.length)}`);
  }
  if (rollout.labelled.length > 0) {
    const [old] = replaced.values();
    context.report(old ? `${old} is on ${listOf([...replaced.keys()].sort())}` : "none of them has the old service");
  }

  for (const [node, reason] of await takeBaselines(tools, nodesOf(due()))) unchecked.set(node, reason);
  for (const { node } of journal.behind) {
    if (reasonFor(node)) context.report(`${node}: skipped, ${reasonFor(node) ?? ""}`);
  }
  // A resumed rollout keeps the user checks' baseline, since a new one could hide the harm that it has done.
  if (rollout.moved.length === 0 && due().length > 0) {
    await baselineUserChecks(policy, rollout, { signal: interrupted, report: context.report });
  }
  return new Map([...unchecked].filter(([node]) => !reasonFor(node)));
}
