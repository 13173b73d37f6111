// State keeps a step's command for as long as the stack lives, and `pulumi destroy` runs it.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { quote } from "shlex";
import { expect, test } from "vitest";
import { Sandbox, source } from "../../../support/files";

/** Weft at this path, with a step that says which copy it is. */
function place(box: Sandbox, folder: string, said: string) {
  for (const file of [
    "package.json",
    ...readdirSync(source("bin")).map((name) => `bin/${name}`),
    "components/core/resources/step-command.ts",
  ]) {
    box.write(`${folder}/${file}`, readFileSync(source(file), "utf8"));
  }
  box.write(`${folder}/dist/cluster/steps/main.js`, `console.log("${said}", process.argv.at(-1))`);
}

function shell(box: Sandbox, folder: string, command: string) {
  mkdirSync(box.path(folder), { recursive: true });
  const line = `export NODE_PATH=${quote(source("node_modules"))}; cd ${folder}; ${command}`;
  const { stdout, stderr } = box.run(["sh", "-c", line]);
  return (stdout + stderr).trim();
}

function stored(box: Sandbox, program: string, weft: string) {
  const module = box.path(`${weft}/components/core/resources/step-command.ts`);
  return shell(box, program, `node --require tsx/cjs --print 'require("${module}").commandFor("release")'`);
}

test("outlasts an upgrade under pnpm, hoisting, and a move of the project", () => {
  const box = new Sandbox();
  const versioned = "repo/app/node_modules/.pnpm/pulumi-weft@1.0.0/node_modules/pulumi-weft";
  place(box, versioned, "old");
  symlinkSync(box.path(versioned), box.path("repo/app/node_modules/pulumi-weft"));
  box.write("repo/app/package.json", '{"type": "module"}');
  const command = stored(box, "repo/app/infra", versioned);
  expect(command).toBe(`node --eval 'require("pulumi-weft/step")' release; exit $?`);
  expect(shell(box, "repo/app/infra", command)).toBe("old release");

  rmSync(box.path("repo/app/node_modules"), { recursive: true });
  place(box, "repo/node_modules/pulumi-weft", "new");
  renameSync(box.path("repo"), box.path("moved"));
  expect(stored(box, "moved/app/infra", "moved/node_modules/pulumi-weft")).toBe(command);
  expect(shell(box, "moved/app/infra", command)).toBe("new release");
});

test("goes by its path to a copy that the name would not find", () => {
  const box = new Sandbox();
  const nested = "app/node_modules/platform/node_modules/pulumi-weft";
  place(box, nested, "nested");
  place(box, "app/node_modules/pulumi-weft", "another");
  expect(shell(box, "app", stored(box, "app", nested))).toBe("nested release");
});

test("a checkout runs its source, whatever build lies in it", () => {
  const box = new Sandbox();
  place(box, "weft", "stale");
  box.write("weft/cluster/steps/main.ts", 'console.log("source" as string)');
  const command = stored(box, "weft", "weft");
  expect([command, shell(box, "weft", command)]).toEqual(["node bin/step.cjs release; exit $?", "source"]);
});

test("a package without its build says how to make one", () => {
  const box = new Sandbox();
  place(box, "weft", "");
  rmSync(box.path("weft/dist"), { recursive: true });
  expect(shell(box, "weft", "node bin/step.cjs release 2>&1; echo $?")).toMatch(
    /npm pack --ignore-scripts=false.*\n2$/,
  );
});
