import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { examplePath, gitlab, gitlabJob, jobs } from "../unit/support/examples";
import { requireProgram } from "./programs";

function lint(program: string, args: string[], input = "") {
  requireProgram(program);
  const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: "utf8" });
  expect(status, stdout + stderr).toBe(0);
}

test("the GitHub workflow passes actionlint", () => {
  lint("actionlint", [examplePath("pipelines/github-actions.yml")]);
});

test.each(jobs)("the GitLab pipeline's job %s passes ShellCheck", (name) => {
  const script = [...gitlab.default.before_script, ...gitlabJob(name).script];
  lint("shellcheck", ["--shell", "bash", "-"], script.join("\n"));
});
