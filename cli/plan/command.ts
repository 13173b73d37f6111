import { createRequire } from "node:module";
import { command } from "../command";
import type * as action from "./action";

const load = (): typeof action => createRequire(__filename)("./action") as typeof action;

const meanings = {
  healthy: "the preview has passed, with or without changes",
  refused: "the preview has failed; the plan says why",
};

export const planCommand = command("plan", "Run `pulumi preview`, and print what it would do as Markdown.", meanings)
  .option("--stack <name>", "default: the one that Pulumi has selected")
  .option("--config-file <file>", "a stack file, in place of the stack's own")
  .option("--json-file <file>", "also write the JSON there")
  .action((options: action.PlanOptions) => load().act(options));
