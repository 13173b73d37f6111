import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Failure, messageOf } from "../../cluster/failure";
import { planVariable } from "../../components/core/config/notices";
import { conclude } from "../action";
import type { CommonOptions } from "../command";
import type { Verdict } from "../exit";
import type { StackChoice } from "../stack-file";
import { printJson } from "../terminal";
import { asMarkdown } from "./markdown";
import { type Plan, planOf } from "./plan";

export interface PlanOptions extends CommonOptions, StackChoice {
  readonly jsonFile?: string;
}

function preview({ stack, configFile }: StackChoice): Plan {
  const args = ["preview", "--json", "--non-interactive"];
  if (stack !== undefined) args.push(`--stack=${stack}`);
  if (configFile !== undefined) args.push(`--config-file=${configFile}`);
  const env = { ...process.env, [planVariable]: "json" };
  const { error, status, stdout, stderr } = spawnSync("pulumi", args, { env, encoding: "utf8", maxBuffer: Infinity });
  if (error) throw new Failure(`\`pulumi\` does not run: ${error.message}`);
  return planOf({ hasPassed: status === 0, stdout, stderr }, stack);
}

function plan(options: PlanOptions): Verdict {
  const made = preview(options);
  try {
    if (options.jsonFile) writeFileSync(options.jsonFile, `${JSON.stringify(made, null, 2)}\n`);
  } catch (error) {
    throw new Failure(`--json-file cannot be written: ${messageOf(error)}`);
  }
  if (options.json) printJson(made);
  else process.stdout.write(asMarkdown(made));
  return made.verdict;
}

export const act = (options: PlanOptions): Promise<void> => conclude(options, () => plan(options));
