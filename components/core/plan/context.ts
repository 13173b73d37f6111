// The input of all planning: the cluster's facts, the settings that every component has, and where problems are reported.
import { coerce, lt } from "semver";
import type { Facts } from "../../../cluster/state/facts";
import { isLinux, type NodeFacts } from "../../../cluster/state/nodes";
import type { PodSettings } from "../config/agents";
import { wantedEndpoint } from "../config/api-endpoint";
import type { ClusterSettings } from "../config/cluster";
import { Diagnostics, settingPath } from "../config/diagnostics";
import type { Host } from "../config/hosts";
import type { MigrationRole } from "./coexistence";
import type { Etcd } from "./etcd";
import { ImageCatalogue } from "./images";
import { imagesSchema, type ImagesSettings } from "../config/images";
import type { Logins } from "../ssh/logins";
import type { RolloutSettings } from "../config/rollout";
import { type Metrics, PodChoices } from "./pod-settings";
import { type Ranges, resolveRanges } from "./ranges";

const oldestKubernetes = "1.22.0";

export interface PlanContext {
  readonly facts: Facts;
  readonly ranges: Ranges;
  /** The cluster's version without a vendor's suffix, such as `1.34.3`. */
  readonly version: string;
  /** The probe's image has `weft:images` applied. */
  readonly rollout: RolloutSettings;
  readonly images: ImageCatalogue;
  readonly pods: PodChoices;
  /** Set while an agent that has metrics is planned. */
  readonly metrics?: Metrics | undefined;
  /** Where the stack wants nodes to reach the API, as `host:port`, if it says. */
  readonly apiEndpoint: string | undefined;
  /** The nodes that this run takes out of the cluster. Nothing else is done to them. */
  readonly leaving: readonly string[];
  /** The nodes that this run adds to the cluster. */
  readonly joining: readonly string[];
  readonly etcd?: Etcd | undefined;
  /** Set for a component that may run scripts on hosts. */
  readonly machines?: { readonly hosts: readonly Host[]; readonly logins: Logins };
  /** The mode that the stack gives kube-proxy, if it manages that. */
  readonly proxyMode?: string | undefined;
  /** The name of the network that this run has serve all Services, in place of kube-proxy. */
  readonly servesNodes?: string | undefined;
  readonly migration?: MigrationRole | undefined;
  readonly isPreview?: boolean;
  readonly diagnostics: Diagnostics;
}

/** What a plugin plans from. */
export interface PluginContext<Inspected = unknown> extends PlanContext {
  /** What the plugin's own `inspect` has read. */
  readonly inspected: Inspected;
}

/** The nodes that join at the start of a run, and in its batches. */
export interface JoiningNodes {
  readonly first: readonly string[];
  readonly late: readonly string[];
}

/** The sections that every component has. */
export interface CommonSettings {
  readonly cluster: ClusterSettings;
  readonly rollout: RolloutSettings;
  readonly images?: ImagesSettings;
  readonly agents?: readonly (PodSettings & { readonly name: string })[];
}

export function createPlanContext(settings: CommonSettings, facts: Facts): PlanContext {
  const { cluster, rollout } = settings;
  const images = new ImageCatalogue(settings.images ?? imagesSchema.parse({}));
  const diagnostics = new Diagnostics();
  const version = coerce(facts.version)?.version ?? "0.0.0";
  if (lt(version, oldestKubernetes)) {
    diagnostics.refuse({
      path: settingPath("cluster"),
      reason: `${facts.server} runs Kubernetes ${facts.version}.`,
      remedy: `Upgrade it to ${oldestKubernetes} or later.`,
    });
  }
  return {
    facts,
    version,
    rollout: { ...rollout, probe: { ...rollout.probe, image: images.place(rollout.probe.image, "probe") } },
    images,
    pods: new PodChoices(settings.agents ?? []),
    diagnostics,
    apiEndpoint: wantedEndpoint(cluster),
    leaving: [],
    joining: [],
    ranges: resolveRanges(cluster, facts, diagnostics),
  };
}

/** The nodes that can run an agent, and that this run does not take out. */
export function stayingNodes({ facts, leaving }: PlanContext): NodeFacts[] {
  return facts.nodes.filter((node) => isLinux(node) && !leaving.includes(node.name));
}

/** A context that drops refusals and notices, for planning only to learn what a plan would hold. */
export function withoutDiagnostics(context: PlanContext): PlanContext {
  return { ...context, diagnostics: new Diagnostics() };
}
