import { z } from "zod";
import { taintEffect } from "./labels-and-taints";
import { complain, delegate, section } from "./section";
import { labelName } from "./selector";
import { choice, setting, text } from "./values";

const operators = { exists: "Exists", equal: "Equal" } as const;

const toleration = section({
  /** The taint's key. Default: every key. */
  key: setting(labelName).optional(),
  /** `Exists` matches every value. Default: `Equal`. */
  operator: setting<string, "Exists" | "Equal">((value) => operators[choice("exists", "equal")(value)]).optional(),
  /** The taint's value. */
  value: setting((value) => (typeof value === "boolean" ? String(value) : text(value))).optional(),
  /** The taint's effect. Default: every effect. */
  effect: setting(taintEffect).optional(),
}).superRefine(({ key, operator, value }, context) => {
  if (operator === "Exists" ? value !== undefined : key === undefined) {
    complain(
      context,
      [],
      "Kubernetes would refuse this toleration.",
      "Give a key, or the operator Exists with no value.",
    );
  }
});

export const tolerations = z.custom<readonly z.input<typeof toleration>[]>().transform((value: unknown, context) => {
  const items: unknown[] = Array.isArray(value) ? value : [value];
  return items.flatMap((item, index) => delegate(toleration, item, context, Array.isArray(value) ? [index] : []) ?? []);
});
