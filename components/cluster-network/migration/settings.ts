import type { z } from "zod";
import type { Amount } from "../../../cluster/rollout/policy";
import { complain, isBlank, section } from "../../core/config/section";
import { nodeChoice, type NodeChoice, type NodeChoiceArgs } from "../../core/config/selector";
import { choice, cidr, Invalid, list, namespaceName, perFamily, setting, yesOrNo } from "../../core/config/values";
import type { PolicyChoice } from "../../core/plan/coexistence";
import { networkSchema } from "../network-schema";

export type WantedNodes = Amount | NodeChoice;

function wantedNodes(value: unknown): WantedNodes {
  const remedy = "Give a number from 0, a share such as 25%, Nodes' names, or a label selector.";
  if (isBlank(value)) throw new Invalid("A migration must say which nodes are on the new plugin.", remedy);
  const written = typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
  const [, digits, percent] = /^([-+]?\d*[.,]?\d+)\s*(%?)$/.exec(written) ?? [];
  if (digits === undefined) return nodeChoice(value);
  const number = Number(digits);
  if (!/^\d+$/.test(digits) || (percent && number > 100)) throw new Invalid("That is not a number of nodes.", remedy);
  return percent ? `${number}%` : number;
}

function allOrNamespaces(value: unknown): boolean | string[] {
  const isSwitch = typeof value === "boolean" || (typeof value === "string" && /^\s*(true|false)\s*$/i.test(value));
  return isSwitch ? yesOrNo(value) : list(namespaceName)(value);
}

const accepted = setting<boolean | string[], boolean | string | readonly string[]>(allOrNamespaces).default(false);

export const migrationSchema = section({
  /** The new plugin, with any keys of `weft:network`. */
  to: networkSchema,
  /** The new plugin's pod range. It must be free, and for Flannel it must be the control plane's. */
  podCidr: setting<string[], string | readonly string[]>(perFamily(cidr)),
  /** The nodes that are on the new plugin: a number from 0, a share, Nodes' names, or a label selector. */
  nodes: setting<WantedNodes, number | NodeChoiceArgs>(wantedNodes),
  /**
   * What holds between the two plugins' pods: `exact` where both plugins can do that, and otherwise `byPort` or `open`.
   * See docs/guides/migration.md#policies. Default: none, and a cluster whose policies would change is refused.
   */
  policies: setting(choice<PolicyChoice>("exact", "byPort", "open")).optional(),
  /** Accepts that the policies which the new plugin does not enforce stop holding for pods that move. Default: `false`. */
  dropPolicies: setting(yesOrNo).default(false),
  /** Lets a move delete pods that have no controller: `true`, or namespaces. Default: `false`, and they block their node. */
  deleteBarePods: accepted,
  /** Lets a move delete pods that have an emptyDir: `true`, or namespaces. Default: `false`, and they block their node. */
  deleteEmptyDirData: accepted,
  /** `removed` uninstalls the new plugin, once no node is on it. Default: `present`. */
  state: setting(choice("present", "removed")).default("present"),
}).superRefine(({ to }, context) => {
  if (to.state === "removed") {
    complain(context, ["to", "state"], "This is no setting of the new plugin.", "Use weft:migration.state.");
  }
});

export type MigrationSettings = z.output<typeof migrationSchema>;
