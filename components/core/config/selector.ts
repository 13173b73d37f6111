import type { V1NodeSelectorRequirement } from "@kubernetes/client-node";
import { isMap } from "../../../cluster/json";
import { hostName, Invalid, listOrEmpty, matching, text } from "./values";

/** Some nodes, by name or by their labels. */
export type NodeChoice = { readonly names: string[] } | { readonly selector: V1NodeSelectorRequirement[] };

export type NodeChoiceArgs =
  | string
  | readonly string[]
  | {
      /** A label selector as kubectl writes it, for one that could be read as a name, such as `gpu`. */
      selector: string;
    };

const word = "[A-Za-z\\d](?:[\\w.-]{0,61}[A-Za-z\\d])?";
const key = `(?:[a-z\\d][a-z\\d.-]{0,252}/)?${word}`;
const values = `\\s*${word}\\s*(?:,\\s*${word}\\s*)*`;

export const labelName = matching(new RegExp(`^${key}$`), "a label's name", "example.com/kube-proxy");

export const labelValue = matching(new RegExp(`^${word}$`), "a label's value", "gpu");

function requirement(term: string): V1NodeSelectorRequirement {
  const match = (pattern: string): string[] | undefined => new RegExp(`^\\s*${pattern}\\s*$`).exec(term)?.slice(1);
  const [not, bare] = match(`(!?)\\s*(${key})`) ?? [];
  if (bare) return { key: bare, operator: not ? "DoesNotExist" : "Exists" };
  const [name, operator = "", listed = ""] =
    match(`(${key})\\s*(==?|!=)\\s*(${word})?`) ?? match(`(${key})\\s+(in|notin)\\s*\\((${values})\\)`) ?? [];
  if (!name) {
    throw new Invalid(`"${term.trim()}" is not a label selector.`, "Write it like pool=gpu or zone in (a, b).");
  }
  return {
    key: name,
    operator: /^(!=|notin)$/.test(operator) ? "NotIn" : "In",
    values: listed.split(",").map((value) => value.trim()),
  };
}

/** kubectl's syntax. */
function selector(value: unknown): NodeChoice {
  return {
    selector: text(value)
      .split(/,(?![^(]*\))/)
      .map(requirement),
  };
}

/** A selector that is one bare word reads as a name, and so has to be written `{selector: word}`. */
export function nodeChoice(value: unknown): NodeChoice {
  if (isMap(value)) {
    if (Object.keys(value).join() === "selector") return selector(value.selector);
    throw new Invalid("It takes names or a selector.", "Write it like [w1, w2] or {selector: pool=gpu}.");
  }
  return typeof value === "string" && /[=!(/]/.test(value) ? selector(value) : { names: listOrEmpty(hostName)(value) };
}
