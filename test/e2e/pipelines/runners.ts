// Runs a job of an example pipeline as its service would, but for installing Pulumi and the packages: the lab has both.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import type { Result } from "../../lab/process";
import { github, gitlab, gitlabJob } from "../../unit/support/examples";
import { inLab, scratch, scratchFile } from "../harness";

export interface Project {
  checkout: string;
  /** The folder of the state backend. */
  backend: string;
  /** The secrets of each environment. */
  environments: Record<string, Record<string, string>>;
}

/** @param inPlaceOfPlan A command to run where the job has `weft plan`. */
export type Runner = (project: Project, job: string, inPlaceOfPlan?: string) => Promise<Result>;

/** The lab has nowhere to post a plan. `test/tools/pipelines.test.ts` does that. */
const adapted = (script: string, inPlaceOfPlan?: string) =>
  (script.includes("weft -- plan") && inPlaceOfPlan) || `curl() { cat >/dev/null; }\n${script}`;

/** With a home of its own, so no kubeconfig, SSH key or known_hosts. Only `weft-deploy` may write to the backend. */
function shell({ checkout, backend }: Project, environment: string, script: string, env: NodeJS.ProcessEnv) {
  const protect = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', backend];
  const command = [...(environment === "weft-deploy" ? [] : protect), "bash", "-eo", "pipefail", "-c", script];
  const bare = { HOME: scratch(), KUBECONFIG: undefined, PULUMI_CONFIG_PASSPHRASE: undefined };
  return inLab(command, { cwd: checkout, env: { ...bare, PULUMI_BACKEND_URL: undefined, ...env } });
}

export const onGithub: Runner = async (project, name, inPlaceOfPlan) => {
  const job = github.jobs[name];
  const contexts: Record<string, Record<string, string> | undefined> = {
    secrets: project.environments[job.environment],
    vars: { PULUMI_BACKEND_URL: `file://${project.backend}` },
  };
  const expand = (value: string) =>
    value.replace(/\$\{\{ (\w+)\.([\w.]+) }}/g, (_, context, key) => contexts[context]?.[key] ?? "");
  const RUNNER_TEMP = scratch();
  const GITHUB_ENV = join(RUNNER_TEMP, "env");
  writeFileSync(GITHUB_ENV, "");

  const all = { status: 0, stdout: "", output: "" };
  const leftOut = ["Install", ...(inPlaceOfPlan ? ["Post the plan"] : [])];
  for (const step of job.steps.filter(({ run, name }: any) => run && !leftOut.includes(name))) {
    const declared = Object.entries<string>({ ...github.env, ...job.env, ...step.env });
    const { status, stdout, output } = await shell(project, job.environment, adapted(step.run, inPlaceOfPlan), {
      RUNNER_TEMP,
      GITHUB_ENV,
      ...parseEnv(readFileSync(GITHUB_ENV, "utf8")),
      ...Object.fromEntries(declared.map(([key, value]) => [key, expand(value)])),
    });
    Object.assign(all, { status, stdout: all.stdout + stdout, output: all.output + output });
    if (status !== 0) break;
  }
  return all;
};

const fileVariables = ["KUBECONFIG", "SSH_PRIVATE_KEY"];

export const onGitlab: Runner = (project, name, inPlaceOfPlan) => {
  const { environment, script, variables } = gitlabJob(name);
  const secrets = Object.entries(project.environments[environment.name]!).map(([key, value]) => [
    key,
    fileVariables.includes(key) ? scratchFile(value) : value,
  ]);
  return shell(project, environment.name, adapted(script.join("\n"), inPlaceOfPlan), {
    ...gitlab.variables,
    ...variables,
    PULUMI_BACKEND_URL: `file://${project.backend}`,
    ...Object.fromEntries(secrets),
  });
};
