import { isDeepStrictEqual } from "node:util";
import type { V1ConfigMap, V1DaemonSet } from "@kubernetes/client-node";
import { AgentPods } from "../agent-pods";
import { agentsAmong, type LiveAgent } from "../agents";
import { type Api, retryOnConflict } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { soleOwnership } from "../field-ownership";
import { labels } from "../marks";
import { waitFor } from "../waiting";
import { count } from "../wording";
import type { StepContext } from "./context";

export interface Installation {
  readonly daemonSet: V1DaemonSet;
  /** `replace` restarts every outdated pod at once, so it is only for an agent that has never worked. */
  readonly action: "create" | "takeOver" | "replace";
}

const controllerMs = 60_000;

function pathOf({ metadata }: V1DaemonSet): string {
  return paths.daemonSets(metadata?.namespace, metadata?.name);
}

function mountedConfigMaps({ spec }: V1DaemonSet): string[] {
  return (
    spec?.template.spec?.volumes?.flatMap(({ configMap }) =>
      configMap?.name && !configMap.optional ? [configMap.name] : [],
    ) ?? []
  );
}

async function requireConfigMaps(api: Api, daemonSet: V1DaemonSet): Promise<void> {
  const namespace = daemonSet.metadata?.namespace ?? "";
  for (const name of mountedConfigMaps(daemonSet)) {
    if (await api.find(paths.configMaps(namespace, name))) continue;
    throw new Failure(`ConfigMap ${namespace}/${name} has been deleted. Run \`pulumi up --refresh\` to make it again.`);
  }
}

async function takeOwnership(api: Api, wanted: V1DaemonSet): Promise<void> {
  await retryOnConflict(async () => {
    const live = await api.get<V1DaemonSet>(pathOf(wanted));
    if (!isDeepStrictEqual(live.spec?.template, wanted.spec?.template)) {
      throw new Failure(
        `DaemonSet ${live.metadata?.name ?? ""} has changed since this run read it. Run \`pulumi up\` again.`,
      );
    }
    const metadata = { resourceVersion: live.metadata?.resourceVersion, managedFields: soleOwnership(live) };
    await api.merge(pathOf(wanted), { metadata });
  });
}

async function replaceOutdatedPods(context: StepContext, agent: LiveAgent): Promise<void> {
  const { api, signal, report } = context;
  const { metadata } = agent.daemonSet;
  // Until the controller has seen the new template it would make the old pods again.
  const observed = async (): Promise<boolean> =>
    ((await api.get<V1DaemonSet>(pathOf(agent.daemonSet))).status?.observedGeneration ?? 0) >=
    (metadata?.generation ?? 0);
  if (!(await waitFor(observed, { timeoutMs: controllerMs, signal, everyMs: 200 }))) {
    throw new Failure(`kube-controller-manager has not noticed the new ${agent.name}.`);
  }
  const pods = await AgentPods.follow(context, agent);
  const { outdated } = pods;
  for (const pod of outdated) await pods.delete(pod);

  const labelSelector = `${labels.agent}=${agent.name}`;
  const { items } = await api.list<V1ConfigMap>(paths.configMaps(metadata?.namespace), { labelSelector });
  const unused = items
    .map((item) => item.metadata?.name ?? "")
    .filter((name) => !mountedConfigMaps(agent.daemonSet).includes(name));
  for (const name of unused) await api.delete(paths.configMaps(metadata?.namespace, name));
  report(`replaced ${count(outdated.length, "pod")}`);
}

/** Writes an agent's DaemonSet. Pulumi's own resource follows, so its state never holds a template that was refused. */
export async function install(context: StepContext, { daemonSet, action }: Installation): Promise<void> {
  const { api } = context;
  await requireConfigMaps(api, daemonSet);
  if (action === "takeOver") await takeOwnership(api, daemonSet);
  const [agent] = agentsAmong([await api.apply(pathOf(daemonSet), daemonSet)]);
  if (agent && action === "replace") await replaceOutdatedPods(context, agent);
}
