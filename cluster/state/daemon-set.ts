// Writing an agent's DaemonSet, and reading the templates that it has had.
import type { V1Container, V1ControllerRevision, V1DaemonSet, V1Pod, V1PodTemplateSpec } from "@kubernetes/client-node";
import { type Api, type Query, retryOnConflict, type StepContext } from "../api/client";
import { paths, selectorOf } from "../api/paths";
import { Failure } from "../failure";
import { annotations } from "../names";
import { waitFor } from "../waiting";
import { otherWriters, soleOwnership } from "./field-ownership";

const controllerTimeoutMs = 60_000;

/** Annotations that the API server, kubectl or a step adds to a DaemonSet. */
const bookkeeping = /^(deprecated\.daemonset\.template\.generation$|kubectl\.kubernetes\.io\/|weft\/generation$)/;

export function daemonSetPath({ metadata }: V1DaemonSet): string {
  return paths.daemonSets(metadata?.namespace, metadata?.name);
}

export function qualifiedName({ metadata }: V1DaemonSet | V1Pod): string {
  return `${metadata?.namespace ?? ""}/${metadata?.name ?? ""}`;
}

export function ownSelector({ spec }: V1DaemonSet): Query {
  return { labelSelector: selectorOf(spec?.selector.matchLabels ?? {}) };
}

export function isOwnedBy(daemonSet: V1DaemonSet, { metadata }: V1Pod | V1ControllerRevision): boolean {
  return metadata?.ownerReferences?.some(({ uid }) => uid === daemonSet.metadata?.uid) ?? false;
}

/** The controller's hash of a pod template. Unlike Weft's revision, it changes when someone edits the template. */
export function hashOf({ metadata }: V1Pod | V1ControllerRevision): string {
  return metadata?.labels?.["controller-revision-hash"] ?? "";
}

export function wasEdited({ metadata }: V1DaemonSet): boolean {
  return metadata?.annotations?.[annotations.generation] !== metadata?.generation?.toString();
}

/** A live DaemonSet in the form in which it can be applied again. */
export function asWritten({ metadata = {}, spec }: V1DaemonSet): V1DaemonSet & { kind: "DaemonSet" } {
  const { name, namespace, labels } = metadata;
  const written = Object.entries(metadata.annotations ?? {}).filter(([key]) => !bookkeeping.test(key));
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace, labels, annotations: Object.fromEntries(written) },
    spec,
  };
}

/** Makes the spec exactly this one, whoever has written to it. Pods stay as they are. */
export async function writeDaemonSet(api: Api, wanted: V1DaemonSet): Promise<V1DaemonSet> {
  const path = daemonSetPath(wanted);
  await retryOnConflict(async () => {
    const live = await api.find<V1DaemonSet>(path);
    if (!live || otherWriters(live).length === 0) return;
    const metadata = { resourceVersion: live.metadata?.resourceVersion, managedFields: soleOwnership(live) };
    await api.merge(path, { metadata });
  });
  return api.apply(path, { ...wanted, spec: wanted.spec && { ...wanted.spec, updateStrategy: { type: "OnDelete" } } });
}

/** Annotates the DaemonSet with its generation, so that a later edit shows. */
export async function recordGeneration(api: Api, written: V1DaemonSet): Promise<void> {
  const generation = { [annotations.generation]: String(written.metadata?.generation) };
  await api.merge(daemonSetPath(written), { metadata: { annotations: generation } });
}

/** Newest first. Waits for the controller to observe the template, since until then it would create old pods. */
async function readRevisions({ api, signal }: StepContext, daemonSet: V1DaemonSet): Promise<V1ControllerRevision[]> {
  const { namespace, name = "", generation = 0 } = daemonSet.metadata ?? {};
  const observed = async (): Promise<boolean> =>
    ((await api.get<V1DaemonSet>(daemonSetPath(daemonSet))).status?.observedGeneration ?? 0) >= generation;
  if (!(await waitFor(observed, { timeoutMs: controllerTimeoutMs, signal, everyMs: 100 }))) {
    throw new Failure(`kube-controller-manager has not noticed the change to DaemonSet ${name}.`);
  }
  const { items } = await api.list<V1ControllerRevision>(paths.controllerRevisions(namespace), ownSelector(daemonSet));
  return items.filter((item) => isOwnedBy(daemonSet, item)).sort((a, b) => b.revision - a.revision);
}

/** The hash that the DaemonSet's new pods get. */
export async function currentHash(context: StepContext, daemonSet: V1DaemonSet): Promise<string> {
  return hashOf((await readRevisions(context, daemonSet))[0] ?? {});
}

/** The templates that the DaemonSet has now or that its pods run, by hash. */
export async function templatesInUse(
  context: StepContext,
  daemonSet: V1DaemonSet,
): Promise<Record<string, V1PodTemplateSpec>> {
  const [revisions, pods] = await Promise.all([
    readRevisions(context, daemonSet),
    context.api.list<V1Pod>(paths.pods(daemonSet.metadata?.namespace), ownSelector(daemonSet)),
  ]);
  const running = new Set(pods.items.map(hashOf));
  const entries = revisions
    .filter((revision, index) => index === 0 || running.has(hashOf(revision)))
    .map((revision) => {
      const { metadata, spec } = (revision.data as { spec: { template: V1PodTemplateSpec } }).spec.template;
      return [hashOf(revision), { metadata, spec }] as const;
    });
  return Object.fromEntries(entries);
}

export function containersIn({ spec }: Pick<V1PodTemplateSpec, "spec"> = {}): V1Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}
