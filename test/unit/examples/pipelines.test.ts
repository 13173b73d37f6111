import { minVersion } from "semver";
import { describe, expect, test } from "vitest";
import { devDependencies, engines } from "../../../package.json";
import { github, gitlab, gitlabJob, jobs } from "../support/examples";

describe("the GitHub workflow", () => {
  const steps = Object.values<any>(github.jobs).flatMap((job) => job.steps);

  test("puts no expression into a script, and gives no secret to what it installs", () => {
    expect(steps.filter(({ run = "" }) => run.includes("${{"))).toEqual([]);
    const installing = steps.filter(({ uses, name }) => uses || name === "Install");
    const wide = [github.env, ...Object.values<any>(github.jobs).map(({ env }) => env), ...installing];
    expect(JSON.stringify(wide)).not.toContain("secrets.");
  });

  test("pins its actions, and may only read the repository and comment on a pull request", () => {
    for (const { uses } of steps.filter((step) => step.uses)) expect(uses).toMatch(/@[\da-f]{40}$/);
    expect(github.permissions).toEqual({});
    for (const name of jobs) {
      const comments = name === "preview" && { "pull-requests": "write" };
      expect(github.jobs[name].permissions).toEqual({ contents: "read", ...comments });
    }
  });

  test("gives a preview and the drift check neither the administrator's environment nor an SSH key", () => {
    for (const job of [github.jobs.preview, github.jobs.drift]) {
      expect(job.environment).toBe("weft-read");
      expect(JSON.stringify(job)).not.toContain("SSH");
    }
  });

  test("reaches the rest only through the canary and the approval, and cancels no run", () => {
    expect([github.jobs.approval.needs, github.jobs.rest.needs]).toEqual(["canary", "approval"]);
    expect(github.concurrency["cancel-in-progress"]).toBe(false);
  });
});

describe("the GitLab pipeline", () => {
  test("holds one lock from the canary until the rest, which waits for a person", () => {
    expect(gitlab.deploy).toMatchObject({ interruptible: false, trigger: { strategy: "depend" } });
    expect(gitlabJob("rest")).toMatchObject({ needs: ["canary"], rules: [{ when: "manual", allow_failure: false }] });
    // The same group in parent and child would wait for itself.
    expect(new Set([undefined, gitlab.deploy.resource_group, gitlabJob("rest").resource_group]).size).toBe(3);
  });
});

describe("both", () => {
  test.each(jobs)("run the same commands in %s", (name) => {
    const commands = (scripts: string[]) => scripts.join("\n").match(/^(pulumi|npm run) [^|>\n]*/gm);
    const own = commands(github.jobs[name].steps.map(({ run }: any) => run));
    expect(own).not.toBeNull();
    expect(commands(gitlabJob(name).script)).toEqual(own);
  });

  test("install the engine that goes with the SDK", () => {
    const version = devDependencies["@pulumi/pulumi"];
    expect([github.env.PULUMI_VERSION, gitlab.variables.PULUMI_VERSION]).toEqual([version, version]);
  });

  test("run on the line of Node that Weft needs", () => {
    const line = minVersion(engines.node)!.major;
    const setUp = github.jobs.preview.steps.find(({ uses }: any) => uses?.startsWith("actions/setup-node@"));
    expect([setUp.with["node-version"], gitlab.default.image]).toEqual([line, `node:${line}`]);
  });
});
