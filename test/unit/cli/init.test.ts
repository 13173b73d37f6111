import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { Sandbox, source } from "../support/files";

/** `test/e2e/package.test.ts` has the install, the copy of the package, and the import of a cluster. */
function init(words: string[], files: Record<string, string> = {}) {
  const box = new Sandbox();
  const cwd = dirname(box.write("My Network/README.md", "mine"));
  for (const [name, text] of Object.entries(files)) box.write(`My Network/${name}`, text);
  const args = [
    source("bin/weft.cjs"),
    "init",
    "--no-install",
    "--package",
    "git+ssh://git.example.com/weft",
    ...words,
  ];
  const { status, stderr } = spawnSync(process.execPath, args, {
    cwd,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
  });
  return {
    status,
    stderr,
    files: readdirSync(cwd).sort(),
    read: (name: string) => readFileSync(join(cwd, name), "utf8"),
  };
}

test("a new cluster's project has a program, a stack with its schema, and the pipeline for that stack", () => {
  const { status, stderr, read } = init(
    ["--plugin", "Cilium", "--context", "b", "--stack", "1", "--pipeline", "github"],
    {
      ".gitignore": "secrets",
    },
  );
  expect([status, stderr]).toEqual([0, expect.stringContaining("pulumi stack init 1")]);
  expect(parse(read("Pulumi.yaml")).name).toBe("my-network");
  expect(read("Pulumi.1.yaml")).toMatch(
    /^# yaml-language-server: \$schema=node_modules\/pulumi-weft\/stack.schema.json/,
  );
  expect(parse(read("Pulumi.1.yaml")).config).toEqual({
    "weft:cluster": { context: "b" },
    "weft:network": { plugin: "cilium" },
    "weft:kubeProxy": {},
  });
  expect(JSON.parse(read("package.json")).dependencies["pulumi-weft"]).toBe("git+ssh://git.example.com/weft");
  expect(parse(read(".github/workflows/weft.yml")).env.STACK).toBe("1");
  expect(read(".gitignore")).toBe("secrets\nnode_modules/\n");
});

test("an inventory is imported", () => {
  const inventory = "[kube_control_plane]\ncp1\n[etcd]\ncp1\n[kube_node]\nw1 ansible_host=192.0.2.21\n";
  const { read } = init(["hosts.ini"], { "hosts.ini": inventory });
  expect(parse(read("Pulumi.prod.yaml")).config["weft:hosts"].w1).toMatchObject({ address: "192.0.2.21" });
});

test.each([
  [["--plugin", "flanel"], {}, "Did you mean flannel?"],
  [["--stack", "../prod"], {}, "A stack's name"],
  [["missing.ini"], {}, "missing.ini"],
  [[], { "package.json": "{}" }, "This folder has package.json"],
])("%j is refused, and nothing is written", (words, files, message) => {
  const made = init(words, files);
  expect([made.status, made.stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(made.files).toEqual(["README.md", ...Object.keys(files)]);
});
