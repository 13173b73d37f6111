import { isDeepStrictEqual } from "node:util";
import type { V1ConfigMap, V1DaemonSet } from "@kubernetes/client-node";
import { parseDocument } from "yaml";
import { type Api, retryOnConflict, type StepContext } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { systemNamespace } from "../names";
import { AgentPods } from "../nodes/agent-pods";
import { agentOf, type LiveAgent } from "../state/agents";
import type { Manifests } from "../state/change";
import { pruneConfigMaps, writeConfigMaps } from "../state/config-maps";
import { currentHash, daemonSetPath, recordGeneration, writeDaemonSet } from "../state/daemon-set";
import { count } from "../wording";

export interface Installation extends Manifests {
  /** `replace` restarts every outdated pod at once, so it is only for an agent that has never worked. */
  readonly action: "create" | "takeOver" | "replace";
}

async function requireUnchanged(api: Api, wanted: V1DaemonSet): Promise<void> {
  const live = await api.get<V1DaemonSet>(daemonSetPath(wanted));
  if (isDeepStrictEqual(live.spec?.template, wanted.spec?.template)) return;
  throw new Failure(
    `DaemonSet ${live.metadata?.name ?? ""} has changed since this run read it. Run \`pulumi up\` again.`,
  );
}

async function replaceOutdatedPods(context: StepContext, agent: LiveAgent): Promise<void> {
  const hash = await currentHash(context, agent.daemonSet);
  const pods = await AgentPods.follow(context, agent);
  const outdated = pods.nodes.filter((node) => pods.hashOn(node) !== hash);
  for (const node of outdated) await pods.deleteOn(node);
  context.report(`replaced ${count(outdated.length, "pod")}`);
}

/** Writes an agent that needs no rollout. Pulumi's own resources follow, so its state never holds what was refused. */
export async function install(context: StepContext, { daemonSet, configMaps, action }: Installation): Promise<void> {
  const { api } = context;
  if (action === "takeOver") await requireUnchanged(api, daemonSet);
  await writeConfigMaps(api, configMaps);
  const written = await writeDaemonSet(api, daemonSet);
  const agent = agentOf(written);
  if (agent && action === "replace") await replaceOutdatedPods(context, agent);
  await pruneConfigMaps(api, written, [written.spec?.template ?? {}]);
  // Last, so that a killed step is due again.
  await recordGeneration(api, written);
}

/** Changes the one field, and keeps the rest of the text as its author wrote it. */
export function withProxyDisabled(clusterConfiguration: string): string {
  const document = parseDocument(clusterConfiguration, { version: "1.1" });
  document.set("proxy", document.createNode({ disabled: true }));
  return document.toString({ lineWidth: 0, indentSeq: false });
}

/** Keeps `kubeadm upgrade` from rewriting kube-proxy. Deleting its ConfigMap does not. */
export async function disableKubeadmProxy({ api }: StepContext, _input: Record<string, never>): Promise<void> {
  const path = paths.configMaps(systemNamespace, "kubeadm-config");
  await retryOnConflict(async () => {
    const { metadata, data } = await api.get<V1ConfigMap>(path);
    await api.merge(path, {
      metadata: { resourceVersion: metadata?.resourceVersion },
      data: { ClusterConfiguration: withProxyDisabled(data?.ClusterConfiguration ?? "") },
    });
  });
}
