// The contract by which a plugin reads an install that someone else made, and the checks that all plugins share.
import type { V1Container, V1DaemonSet, V1Deployment } from "@kubernetes/client-node";
import { Failure } from "../../../cluster/failure";
import type { Json } from "../../../cluster/json";
import { agentOf } from "../../../cluster/state/agents";
import { containersIn } from "../../../cluster/state/daemon-set";
import { helmReleaseOf } from "../../../cluster/state/helm";
import type { HandoverSettings } from "../config/handover";
import { parseReference } from "../config/image-reference";
import { Invalid } from "../config/values";
import type { PluginContext } from "../plan/context";
import { type Snapshot, takeSnapshot } from "../plan/snapshot";
import { Template } from "./template";

/** Labels and annotations of tools that would write their own template back. */
const managerKeys: readonly (readonly [RegExp, string])[] = [
  [/^argocd\.argoproj\.io\//, "Argo CD"],
  [/^(kustomize|helm)\.toolkit\.fluxcd\.io\//, "Flux"],
  [/^addon\.kops\.k8s\.io\//, "kOps"],
  [/^objectset\.rio\.cattle\.io\//, "Rancher"],
  // Last, since the tools above may work through Helm.
  [/^(meta\.helm\.sh\/|helm\.sh\/chart$)/, "Helm"],
];

/** Tools that apply a manifest once, and do not reconcile it. */
const appliers = /^(weft|pulumi|kubectl|kustomize|kubeadm|kubespray|ansible)/i;

/** The operator or tool that keeps this DaemonSet as it wants it, if there is one. */
export function managerOf(daemonSet: V1DaemonSet): string | undefined {
  const { ownerReferences: [owner] = [], labels = {}, annotations = {} } = daemonSet.metadata ?? {};
  if (owner) return `an operator (${owner.kind} ${owner.name})`;
  if (helmReleaseOf(daemonSet)?.name.startsWith("rke2-")) return "RKE2";
  const keys = Object.keys({ ...labels, ...annotations });
  const named = labels["app.kubernetes.io/managed-by"];
  const tool = managerKeys.find(([pattern]) => keys.some((key) => pattern.test(key)))?.[1];
  return tool ?? (named && !appliers.test(named) ? named : undefined);
}

/** The message is the rest of a sentence that begins "Weft cannot adopt it:". */
export class Unadoptable extends Failure {}

/** The install could be adopted if the user named its Helm release. */
export class UnnamedRelease extends Unadoptable {
  constructor(readonly release: string) {
    super(`it belongs to Helm release ${release}, which is adopted only by name`);
  }
}

/** The settings of a plugin that bear on whether it is adopted. */
export interface AdoptionSettings {
  readonly handover?: HandoverSettings | undefined;
  readonly helmRelease?: string | undefined;
}

/** An install as the settings of a stack file. */
export interface Description {
  readonly network: Json;
  readonly etcd?: Json | undefined;
  readonly podCidrs?: readonly string[] | undefined;
  /** What the install has that no setting stands for, in words. All of it stays as it is. */
  readonly unmodelled: readonly string[];
}

/** Reads an install of one plugin. `Inspected` is what the plugin's `inspect` has read of the rest of the cluster. */
export interface Reader<Reading, Inspected = unknown> {
  /** Throws `Unadoptable`. */
  readonly read: (template: Template) => Reading;
  readonly describe: (template: Template, inspected: Inspected) => Description;
  /** The Deployments that belong with the DaemonSet. */
  readonly companions?: (inspected: Inspected, daemonSet: V1DaemonSet) => V1Deployment[];
  /** The plugin has the setting `helmRelease`. */
  readonly adoptsHelmRelease?: boolean;
  /** Throws `Unadoptable` for what only the rest of the cluster shows. */
  readonly check?: (template: Template, inspected: Inspected) => void;
}

/** `kubectl apply` accepts a repeated variable, and server-side apply does not. */
function refuseRepeatedVariables({ daemonSet, deployments }: Snapshot): void {
  for (const { name, env = [] } of [daemonSet, ...deployments].flatMap(({ spec }) => containersIn(spec?.template))) {
    const twice = env.find((each, index) => env.findIndex((other) => other.name === each.name) < index);
    if (twice) throw new Unadoptable(`container ${name} sets ${twice.name} twice; remove the first, and it can`);
  }
}

export function snapshotOf<Inspected>(
  daemonSet: V1DaemonSet,
  reader: Reader<unknown, Inspected>,
  { helmRelease }: AdoptionSettings,
  { facts, inspected }: Pick<PluginContext<Inspected>, "facts" | "inspected">,
): Snapshot {
  const manager = managerOf(daemonSet);
  const release = manager === "Helm" && reader.adoptsHelmRelease ? helmReleaseOf(daemonSet)?.name : undefined;
  if (manager && !release) throw new Unadoptable(`${manager} manages it`);
  const snapshot = takeSnapshot(daemonSet, facts, reader.companions?.(inspected, daemonSet));
  refuseRepeatedVariables(snapshot);
  reader.check?.(new Template(snapshot), inspected);
  if (release && release !== helmRelease && !agentOf(daemonSet)) {
    // Any other obstacle is named first, since naming the release would not help then.
    reader.read(new Template(snapshot));
    throw new UnnamedRelease(release);
  }
  return snapshot;
}

/** @param supported The reader of the plugin's `version` setting. */
export function versionOf({ image = "" }: V1Container, supported: (value: unknown) => string): string {
  const { tag = "" } = parseReference(image);
  try {
    return supported(tag);
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    const isVersion = /^v?\d+\.\d+\.\d+/.test(tag);
    throw new Unadoptable(
      isVersion ? `it runs ${image}. ${error.message.replace(/\.$/, "")}` : `the tag of ${image} is no version`,
    );
  }
}

/** The names of a container's variables that are neither read as a setting nor part of every install. */
export function otherVariables(template: Template, container: V1Container, accounted: Pick<RegExp, "test">): string[] {
  return [...template.variables(container).keys()]
    .filter((name) => !accounted.test(name))
    .map((name) => `variable ${name}`);
}
