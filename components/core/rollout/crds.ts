// Which CRDs a run writes. A CRD holds all objects of its kind, so none is ever deleted, replaced or made to hold less.
import type { V1CustomResourceDefinition, V1JSONSchemaProps } from "@kubernetes/client-node";
import { annotations, managedByWeft } from "../../../cluster/names";
import { installedRecords } from "../../../cluster/state/installed";
import type { CrdUpdate } from "../../../cluster/steps/crds";
import { count, listOf } from "../../../cluster/wording";
import type { PlanContext } from "../plan/context";
import { contentHash } from "../kube/encoding";
import type { Agent } from "../plan/agent";

type Crd = V1CustomResourceDefinition;

/** A schema as the API sends it. The client library's type spells these keys otherwise. */
type Schema = Pick<V1JSONSchemaProps, "type"> & {
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly items?: Schema;
  readonly "x-kubernetes-preserve-unknown-fields"?: boolean;
};

function lostField(live: Schema | undefined, wanted: Schema | undefined, path: string): string | undefined {
  if (!live) return undefined;
  if (!wanted) return path;
  const inside = Object.entries(live.properties ?? {}).map(([key, schema]) =>
    lostField(schema, wanted.properties?.[key], `${path}.${key}`),
  );
  return [...inside, lostField(live.items, wanted.items, path)].find(Boolean);
}

/** What the live CRD has and the wanted one lacks, if anything. */
export function lossOf({ spec: live }: Crd, { spec: wanted }: Crd): string | undefined {
  if (live.scope !== wanted.scope || live.names.kind !== wanted.names.kind) return "its scope or kind";
  const losses = live.versions.map(({ name, served, schema, subresources }) => {
    const successor = wanted.versions.find((version) => version.name === name);
    if (!successor || (served && !successor.served)) return `version ${name}`;
    if (subresources?.status && !successor.subresources?.status) return "its status";
    const [had, has] = [schema, successor.schema].map((each) => each?.openAPIV3Schema);
    return lostField(had, has, name);
  });
  return losses.find(Boolean);
}

function withCrdMetadata(live: Crd | undefined, wanted: Crd): Crd {
  const metadata = {
    name: wanted.metadata?.name,
    resourceVersion: live?.metadata?.resourceVersion,
    labels: { ...(live ? live.metadata?.labels : managedByWeft), ...wanted.metadata?.labels },
    annotations: {
      ...live?.metadata?.annotations,
      ...wanted.metadata?.annotations,
      [annotations.definition]: contentHash(wanted.spec),
    },
  };
  return { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata, spec: wanted.spec };
}

export function planCrds({ name, crds = [] }: Agent, { facts, diagnostics }: PlanContext): CrdUpdate | undefined {
  const due = crds.flatMap(({ definition, supplied, live }) => {
    const written = live?.metadata?.annotations?.[annotations.definition];
    if (written === contentHash(definition.spec) || (live && !written && !supplied)) return [];
    const loss = live && lossOf(live, definition);
    if (loss && supplied) {
      diagnostics.warn(`CRD ${live.metadata?.name ?? ""} stays as it is, because the supplied one lacks ${loss}.`);
    }
    return loss ? [] : [withCrdMetadata(live, definition)];
  });
  if (due.length === 0) return undefined;
  const updated = due.flatMap(({ metadata }) => (metadata?.resourceVersion ? (metadata.name ?? []) : []));
  const recorded = installedRecords.findIn(facts.configMaps, name)?.declared.definitions ?? [];
  const deleted = recorded.filter((crd) =>
    crds.some(({ definition, live }) => !live && definition.metadata?.name === crd),
  );
  for (const crd of deleted) diagnostics.warn(`${name}: CRD ${crd} has been deleted; it is recreated.`);
  const added = due.length - updated.length - deleted.length;
  const parts = [
    ...(added > 0 ? [`${count(added, "CRD")} added`] : []),
    ...(updated.length > 0 ? [`updated, with nothing taken away: ${listOf(updated)}`] : []),
  ];
  if (parts.length > 0) diagnostics.announce(`${name}: ${parts.join("; ")}. Weft never removes a CRD.`);
  return { definitions: due };
}
