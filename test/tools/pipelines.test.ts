import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { examplePath, github, gitlab, gitlabJob, jobs } from "../unit/support/examples";
import { Sandbox } from "../unit/support/files";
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

test.each([
  ["GitHub", github.jobs.preview.steps.slice(-2).map(({ run }: any) => run), "/comments", "authorization", "Bearer t"],
  ["GitLab", [gitlabJob("preview").script.join("\n")], "/projects/7/merge_requests/8/notes", "private-token", "t"],
])("%s posts the plan of a preview that has failed, and fails", async (_, scripts: string[], path, header, token) => {
  requireProgram("curl");
  const posted: unknown[] = [];
  const server = createServer((request, response) => {
    void json(request).then((body) => (posted.push([request.url, request.headers[header], body]), response.end()));
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const plan = '### Weft\n\n- "$(a)" → `b` \\ @c\n';
  const box = new Sandbox();
  const npm = box.write("npm", `#!/bin/sh\ncat ${box.write("printed", plan)}; exit 2`);
  chmodSync(npm, 0o755);
  const cwd = dirname(npm);
  const env = {
    ...{ PATH: `${cwd}:${process.env.PATH}`, RUNNER_TEMP: cwd, TOKEN: "t", COMMENTS: `${url}/comments` },
    ...{ COMMENT_TOKEN: "t", CI_API_V4_URL: url, CI_PROJECT_ID: "7", CI_MERGE_REQUEST_IID: "8" },
  };
  const statuses: unknown[] = [];
  for (const script of scripts) {
    statuses.push((await once(spawn("bash", ["-eo", "pipefail", "-c", script], { cwd, env }), "exit"))[0]);
  }
  expect([statuses[0], posted]).toEqual([2, [[path, token, { body: plan }]]]);
});
