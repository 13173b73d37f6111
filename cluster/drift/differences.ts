// How an object differs from what was written, apart from what a server or a controller fills in.
import type { KubernetesObject } from "@kubernetes/client-node";
import { otherWriters } from "../state/field-ownership";
import { type Field, isMap, type Json, valueAt } from "../json";
import { withoutUrlLogins } from "../redaction";
import { listOf } from "../wording";

/** A list item's step is its name, or else its index, in brackets. */
type Path = readonly string[];

export interface Difference {
  readonly path: Path;
  readonly wanted: unknown;
  readonly found: unknown;
}

/** What the API server gives a field that is left out, by the field's name. */
const defaults: Readonly<Record<string, readonly unknown[]>> = {
  apiVersion: ["v1"],
  defaultMode: [420],
  divisor: ["0"],
  dnsPolicy: ["ClusterFirst"],
  failureThreshold: [3],
  imagePullPolicy: ["IfNotPresent"],
  internalTrafficPolicy: ["Cluster"],
  ipFamilyPolicy: ["SingleStack"],
  maxSurge: ["25%", 0],
  maxUnavailable: ["25%", 1],
  periodSeconds: [10],
  progressDeadlineSeconds: [600],
  protocol: ["TCP"],
  restartPolicy: ["Always"],
  revisionHistoryLimit: [10],
  schedulerName: ["default-scheduler"],
  scheme: ["HTTP"],
  sessionAffinity: ["None"],
  successThreshold: [1],
  terminationGracePeriodSeconds: [30],
  terminationMessagePath: ["/dev/termination-log"],
  terminationMessagePolicy: ["File"],
  timeoutSeconds: [1],
  type: ["", "ClusterIP", "RollingUpdate"],
};

/** Fields that the server derives or hands out, and the one that `kubectl rollout restart` sets. */
const assigned = /^(clusterIPs?|finalizers|ipFamilies|serviceAccount|targetPort|kubectl\.kubernetes\.io\/restartedAt)$/;

/** The lists whose order matters. A variable in `env` can refer only to earlier ones, with `$(NAME)`. */
const ordered = /^(args|command|env|envFrom|initContainers|nameservers|searches)$/;

/** Controllers give a ServiceAccount its Secrets, and the operator its pull secrets. */
const notContent = ["apiVersion", "kind", "metadata", "status", "secrets", "imagePullSecrets"];

/** An added label is no drift, unless it aggregates a role's rules into other roles. */
const aggregationLabel = /^rbac\.authorization\.k8s\.io\//;

function isFilledIn(path: Path, found: unknown): boolean {
  const key = path.at(-1) ?? "";
  return path[0] === "spec" && (assigned.test(key) || (defaults[key]?.includes(found) ?? false));
}

function nameOf(item: unknown): string | undefined {
  return isMap(item) && typeof item.name === "string" ? item.name : undefined;
}

/** On the host network, `hostPort` defaults to `containerPort`. */
function withoutDefaultHostPorts(value: unknown, onHostNetwork = false): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutDefaultHostPorts(item, onHostNetwork));
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, port]) => !(onHostNetwork && key === "hostPort" && port === value.containerPort))
      .map(([key, field]) => [key, withoutDefaultHostPorts(field, onHostNetwork || value.hostNetwork === true)]),
  );
}

function inLists(wanted: readonly unknown[], found: readonly unknown[], path: Path): Difference[] {
  const at = (item: unknown, list: readonly unknown[]): Path => [...path, `[${nameOf(item) ?? list.indexOf(item)}]`];
  const left = [...found];
  const take = (matches: (other: unknown) => boolean): unknown[] => {
    const index = left.findIndex(matches);
    return index < 0 ? [] : left.splice(index, 1);
  };
  const isSame = (item: unknown, other: unknown): boolean => between(item, other, at(item, wanted)).length === 0;
  const unmatched = wanted.filter((item) => take((other) => isSame(item, other)).length === 0);
  if (unmatched.length === 0 && ordered.test(path.at(-1) ?? "")) {
    const inOrder = found.reduce<number>((next, other) => next + Number(isSame(wanted[next], other)), 0);
    const [own, other] = [wanted, found].map((list) => list.map((item) => nameOf(item) ?? item));
    if (inOrder < wanted.length) return [{ path, wanted: own, found: other }];
  }
  const changed = unmatched.flatMap((item) => {
    const [other] = take((each) => nameOf(each) === nameOf(item));
    return between(item, other, at(item, wanted));
  });
  return [...changed, ...left.map((item) => ({ path: at(item, found), wanted: undefined, found: item }))];
}

function between(wanted: unknown, found: unknown, path: Path): Difference[] {
  if ((wanted ?? undefined) === (found ?? undefined) || (wanted === undefined && isFilledIn(path, found))) return [];
  if (Array.isArray(wanted ?? found) && Array.isArray(found ?? wanted)) {
    return inLists((wanted ?? []) as unknown[], (found ?? []) as unknown[], path);
  }
  const [own, other] = [wanted ?? {}, found ?? {}];
  if (isMap(own) && isMap(other)) {
    const inside = Object.keys({ ...own, ...other }).flatMap((key) => between(own[key], other[key], [...path, key]));
    return inside.length > 0 && (wanted === undefined || found === undefined) ? [{ path, wanted, found }] : inside;
  }
  // The server leaves out a value that is empty.
  return found === undefined && !wanted ? [] : [{ path, wanted, found }];
}

export function contentOf(object: object): Json {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !notContent.includes(key)));
}

export function differences(wanted: KubernetesObject, found: KubernetesObject): Difference[] {
  const [own = {}, all = {}] = [wanted, found].map(({ metadata }) => metadata?.labels);
  const labels = Object.fromEntries(Object.entries(all).filter(([key]) => key in own || aggregationLabel.test(key)));
  // If only Weft has written the spec, the rest is from a newer server or an admission webhook, and would come back.
  const isOwnWork = found.metadata?.managedFields !== undefined && otherWriters(found).length === 0;
  const [ownContent, content] = [wanted, found].map((object) => withoutDefaultHostPorts(contentOf(object)));
  return [
    ...between(own, labels, ["metadata", "labels"]),
    ...between(ownContent, content, []).filter(
      (each) => !(isOwnWork && each.path[0] === "spec" && each.wanted === undefined),
    ),
  ];
}

/** The fields of a merge patch that undoes the differences. A merge patch can replace only whole lists. */
export function corrections(wanted: object, found: readonly Difference[]): Field[] {
  return found.map(({ path }) => {
    const end = path.findIndex((step) => step.startsWith("["));
    const above = end < 0 ? path : path.slice(0, end);
    return { path: above, value: valueAt(wanted, above) ?? null };
  });
}

const valueLength = 160;
const holdsFreeText = /\b(data|binaryData|env|args|command)\b/;
const maySayASecret = /key|psk|secret|passw|token/i;

/** Of two files, the first line in which they differ. */
function firstDifferingLines(wanted: string, found: string): { line: number; values: unknown[] } {
  const [own, other] = [wanted.split("\n"), found.split("\n")];
  const index = [...own, undefined].findIndex((line, at) => line !== other[at]);
  return { line: index + 1, values: [own[index]?.trim(), other[index]?.trim()] };
}

function describeOne({ path, wanted, found }: Difference): string {
  const field = path.map((step, index) => (index === 0 || step.startsWith("[") ? step : `.${step}`)).join("");
  const isFile = typeof wanted === "string" && typeof found === "string" && (wanted + found).includes("\n");
  const { line, values } = isFile ? firstDifferingLines(wanted, found) : { line: 0, values: [wanted, found] };
  const [own, other] = values.map((value) => {
    if (value === undefined || value === null) return "nothing";
    const json = withoutUrlLogins(JSON.stringify(value));
    if (
      [holdsFreeText, maySayASecret].every((pattern) => pattern.test(`${field} ${json.replaceAll("[secret]", "")}`))
    ) {
      return "[secret]";
    }
    return json.length > valueLength ? `${json.slice(0, valueLength)}…` : json;
  });
  return `${field}${line > 0 ? `, line ${line}` : ""}: wanted ${own ?? ""}, found ${other ?? ""}`;
}

export function describeDifferences(found: readonly Difference[]): string {
  return listOf(found.map(describeOne), "; ");
}
