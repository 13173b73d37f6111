// Applies `weft:agents` to an agent's pod template, whether that is Weft's own or an adopted one.
import type { V1Container, V1EnvVar, V1PodTemplateSpec } from "@kubernetes/client-node";
import { fieldsOf } from "../../../cluster/json";
import { containersIn } from "../../../cluster/state/daemon-set";
import type { ContainerSettings, PodSettings, SecretKey } from "../config/agents";
import { settingPath } from "../config/diagnostics";
import { amountOf } from "../config/quantities";
import { stableJson } from "../kube/encoding";
import type { Agent, Settings } from "../plan/agent";
import type { PlanContext } from "../plan/context";

/** @param path From the agent's key in the stack on. */
type Refuse = (path: readonly string[], reason: string, remedy: string) => void;

function setResources(container: V1Container, given: ContainerSettings["resources"], refuse: Refuse): void {
  if (!given) return;
  const resources = (container.resources ??= {});
  for (const kind of ["requests", "limits"] as const) {
    if (given[kind]) resources[kind] = { ...resources[kind], ...(given[kind] as Record<string, string>) };
  }
  for (const [what, limit] of Object.entries(resources.limits ?? {})) {
    const request = resources.requests?.[what];
    if (request === undefined || !(amountOf(request) > amountOf(limit))) continue;
    const reason = `${container.name} would request ${request} of ${what}, and be limited to ${limit}.`;
    refuse(["resources"], reason, "Give a request that is no larger than the limit.");
  }
}

function sourceOf(value: string | SecretKey): Omit<V1EnvVar, "name"> {
  if (typeof value !== "string") return { valueFrom: { secretKeyRef: { name: value.secret, key: value.key } } };
  // The kubelet expands $(NAME), and makes one $ of two.
  return value ? { value: value.replace(/\$(?=[($])/g, "$$$$") } : {};
}

function changeContainer(container: V1Container, { resources, env = {} }: ContainerSettings, refuse: Refuse): void {
  setResources(container, resources, refuse);
  for (const [name, value] of Object.entries(env)) {
    if (container.env?.some((each) => each.name === name)) {
      refuse(["env", name], `${container.name} has this variable already.`, "Use the setting that it stands for.");
    }
    (container.env ??= []).push({ name, ...sourceOf(value) });
  }
}

function changeMetadata(template: V1PodTemplateSpec, given: PodSettings, refuse: Refuse): void {
  const metadata = (template.metadata ??= {});
  for (const [name, value] of Object.entries(given.labels ?? {})) {
    if ((metadata.labels?.[name] ?? value) === value) continue;
    refuse(["labels", name], "The pods have this label already, and may be selected by it.", "Choose another name.");
  }
  for (const kind of ["labels", "annotations"] as const) {
    if (given[kind]) metadata[kind] = { ...metadata[kind], ...given[kind] };
  }
}

/** A PodMonitor finds the port by its name, and Prometheus' usual configuration by the annotations. */
function exposeMetrics(template: V1PodTemplateSpec, port: number, variables: Settings): void {
  const [container] = template.spec?.containers ?? [];
  if (!container) return;
  const env = Object.entries(variables).map(([name, value]) => ({ name, value }));
  if (env.length > 0) container.env = [...(container.env ?? []).filter(({ name }) => !(name in variables)), ...env];
  const others = container.ports?.filter(({ name, containerPort }) => name !== "metrics" && containerPort !== port);
  container.ports = [...(others ?? []), { name: "metrics", containerPort: port, hostPort: port, protocol: "TCP" }];
  const scraped = { "prometheus.io/scrape": "true", "prometheus.io/port": String(port) };
  template.metadata = { ...template.metadata, annotations: { ...template.metadata?.annotations, ...scraped } };
}

/** A key for each value, so that a preview shows a change of one as just that. */
function settingsOf(given: PodSettings, metricsPort: number | undefined): Settings {
  const { resources, env, labels, annotations, priorityClassName, containers = [], tolerations = [] } = given;
  const byName = Object.fromEntries(containers.map(({ name, ...own }) => [name, own]));
  const values = { resources, env, labels, annotations, priorityClassName, containers: byName, metrics: metricsPort };
  const scalars = fieldsOf(values).filter(({ value }) => typeof value === "string" || typeof value === "number");
  return {
    ...Object.fromEntries(scalars.map(({ path, value }) => [path.join("."), String(value)])),
    ...(tolerations.length > 0 && { tolerations: stableJson(tolerations) }),
  };
}

export function withPodSettings(agent: Agent, { pods, metrics, diagnostics }: PlanContext): Agent {
  const given = pods.of(agent.name);
  const daemonSet = given && structuredClone(agent.daemonSet);
  const template = daemonSet?.spec?.template;
  const pod = template?.spec;
  if (!given || !daemonSet || !template || !pod) return agent;
  const refuseBelow =
    (...above: string[]): Refuse =>
    (path, reason, remedy) =>
      diagnostics.refuse({ path: settingPath("agents", agent.name, ...above, ...path), reason, remedy });
  const refuse = refuseBelow();

  const port = metrics && pods.metricsPort(agent.name, metrics);
  if (port) exposeMetrics(template, port, metrics.variables?.(port) ?? {});
  else if (given.metrics) refuse(["metrics"], `${agent.name} has no metrics to serve.`, "Leave it out.");
  if (pod.containers[0]) changeContainer(pod.containers[0], given, refuse);
  const all = containersIn(template);
  for (const own of given.containers ?? []) {
    const [container, refuseOwn] = [all.find(({ name }) => name === own.name), refuseBelow("containers", own.name)];
    if (container) changeContainer(container, own, refuseOwn);
    else refuseOwn([], "The pod has no such container.", `It has: ${all.map(({ name }) => name).join(", ")}.`);
  }
  changeMetadata(template, given, refuse);
  if (given.tolerations?.length) pod.tolerations = [...(pod.tolerations ?? []), ...given.tolerations];
  if (given.priorityClassName) pod.priorityClassName = given.priorityClassName;

  const isSame = stableJson(daemonSet) === stableJson(agent.daemonSet);
  return {
    ...agent,
    daemonSet,
    settings: { ...agent.settings, ...settingsOf(given, port) },
    ...(agent.isTemplateUnchanged && { isTemplateUnchanged: isSame }),
  };
}
