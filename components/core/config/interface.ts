import { z } from "zod";
import { isMap } from "../../../cluster/json";
import { complain, delegate, section } from "./section";
import { address, cidr, Invalid, matching, setting, text } from "./values";

function pattern(value: unknown): string {
  const source = text(value);
  try {
    // The plugins are written in Go, which has leading flags but neither look-around nor back-references.
    new RegExp(source.replace(/^\(\?[imsU]+\)/, ""));
    if (!/\(\?<?[=!]|\\[1-9]/.test(source)) return source;
  } catch {
    // Refused below.
  }
  throw new Invalid("That is not a regular expression that Go accepts.", "Write it like ^(eth|ens)[0-9]+$.");
}

const byName = setting(matching(/^[^\s/]{1,15}$/, "an interface's name", "eth1"));

const byRule = section({
  /** The first interface whose address or name matches. */
  regex: setting(pattern).optional(),
  /** The interface that has an address in this range. With Flannel and Canal, not with IPv6. */
  cidr: setting(cidr).optional(),
  /** The interface through which the node routes to this address. */
  canReach: setting(address).optional(),
}).superRefine((rule, context) => {
  if (Object.keys(rule).length !== 1) {
    complain(context, [], "It takes exactly one rule.", "Give one of regex, cidr and canReach.");
  }
});

export type InterfaceChoice = string | z.output<typeof byRule>;

export const interfaceSchema = z
  .custom<InterfaceChoice>()
  .transform((value, context) => delegate<InterfaceChoice>(isMap(value) ? byRule : byName, value, context) ?? z.NEVER);

export function describeInterface(choice: InterfaceChoice): string {
  return typeof choice === "string" ? choice : JSON.stringify(choice);
}
