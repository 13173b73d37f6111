// A host's labels and taints, as kubectl or a manifest writes them.
import type { V1Taint } from "@kubernetes/client-node";
import { isMap } from "../../../cluster/json";
import { isBlank } from "./section";
import { labelName, labelValue } from "./selector";
import { choice, Invalid, listOrEmpty, text } from "./values";

const effects = { noschedule: "NoSchedule", prefernoschedule: "PreferNoSchedule", noexecute: "NoExecute" } as const;

type TaintEffect = (typeof effects)[keyof typeof effects];

export type LabelsArgs = Readonly<Record<string, string | number | boolean>> | readonly string[];

export interface TaintArgs {
  /** What a toleration names. */
  readonly key: string;
  /** What a toleration with the operator `Equal` must also name. */
  readonly value?: string;
  /** What happens to a pod that does not tolerate it. */
  readonly effect: TaintEffect;
}

export function taintEffect(value: unknown): TaintEffect {
  return effects[choice("noschedule", "prefernoschedule", "noexecute")(value)];
}

/** A host with one of these would look like a control plane, or mislead Weft about its own work. */
const reserved = /^(weft\/|node-role\.kubernetes\.io\/(control-plane|master)$)/;

function readKey(value: unknown): string {
  const name = labelName(value);
  if (reserved.test(name)) throw new Invalid(`${name} is not the stack's to set.`, "Leave it out.");
  return name;
}

function readValue(value: unknown): string {
  if (isBlank(value)) return "";
  return labelValue(typeof value === "boolean" ? String(value) : value);
}

function pair(value: unknown): [string, string] {
  const [name = "", ...rest] = text(value).split("=");
  return [name, rest.join("=")];
}

/** A map, or a list of `name=value`. */
export function nodeLabels(value: unknown): Record<string, string> {
  const entries = isMap(value) ? Object.entries(value) : listOrEmpty(pair)(value);
  return Object.fromEntries(entries.map(([name, given]) => [readKey(name), readValue(given)]));
}

function taint(given: unknown): V1Taint {
  const written = isMap(given) ? undefined : /^([^=:]+)(?:=([^:]*))?:(.+)$/.exec(text(given));
  const { key, value, effect, ...others } = isMap(given)
    ? given
    : { key: written?.[1], value: written?.[2], effect: written?.[3] };
  if (isBlank(key) || isBlank(effect) || Object.keys(others).length > 0) {
    throw new Invalid("That is not a taint.", "Write it like dedicated=gpu:NoSchedule, or as {key, value, effect}.");
  }
  return { key: readKey(key), ...(!isBlank(value) && { value: readValue(value) }), effect: taintEffect(effect) };
}

export function nodeTaints(value: unknown): V1Taint[] {
  const taints = listOrEmpty(taint)(value);
  if (new Set(taints.map(({ key, effect }) => `${key}:${effect}`)).size < taints.length) {
    throw new Invalid("Two of these have the same key and effect.", "Keep one of them.");
  }
  return taints;
}
