// Calico's own objects, which have the same spec in both datastores.
import type { V1NodeSelectorRequirement } from "@kubernetes/client-node";
import { pathOf, pluralOf } from "../../cluster/api/paths";
import type { Json } from "../../cluster/json";
import { managedByWeft } from "../../cluster/names";
import type { Collection, DesiredObject, LiveObject } from "../../cluster/state/global-objects";
import type { NodeChoice } from "../core/config/selector";
import type { PlanContext } from "../core/plan/context";
import type { Core } from "./core";
import { calicoGroup } from "./crds";
import type { CalicoFacts } from "./inspect";

export function collectionOf(kind: string, inEtcd: boolean): Collection {
  return inEtcd
    ? { collection: `/calico/resources/v3/projectcalico.org/${pluralOf(kind)}`, inEtcd }
    : { collection: pathOf({ apiVersion: `${calicoGroup}/v1`, kind }) };
}

export function stored(kind: string, { objects }: CalicoFacts): LiveObject[] {
  return objects.filter(({ collection }) => collection === collectionOf(kind, false).collection);
}

/** @param specs The fields that the stack sets, and the others that a new object gets. */
export function record(
  { etcd }: Core,
  kind: string,
  name: string,
  specs: { readonly set: Json; readonly initial?: Json },
): Omit<DesiredObject, "onDrop"> {
  const apiVersion = etcd ? "projectcalico.org/v3" : `${calicoGroup}/v1`;
  return {
    ...collectionOf(kind, etcd !== undefined),
    name,
    title: `${kind} ${name}`,
    fields: { spec: specs.set },
    blank: { apiVersion, kind, metadata: { name, labels: managedByWeft }, spec: specs.initial ?? {} },
  };
}

/** Keys and values have been validated as labels, so they need no escaping. */
function term({ key, operator, values = [] }: V1NodeSelectorRequirement): string {
  if (operator.endsWith("Exist") || operator === "Exists") return `${operator === "Exists" ? "" : "!"}has(${key})`;
  return `${key} ${operator === "In" ? "in" : "not in"} {${values.map((value) => `'${value}'`).join(", ")}}`;
}

/** Translates a label selector into Calico's selector language. */
export function selectorFor(
  choice: NodeChoice | undefined,
  path: string,
  { diagnostics }: PlanContext,
): string | undefined {
  if (!choice || "selector" in choice) return choice?.selector.map(term).join(" && ");
  diagnostics.refuse({
    path,
    value: choice.names,
    reason: "Calico chooses these nodes by their labels.",
    remedy: "Write it like rack=a, or kubernetes.io/hostname in (w1, w2).",
  });
  return undefined;
}
