import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { version } from "../../package.json";
import { kubeconfigFile } from "../lab/control-plane";
import { on } from "../lab/machine";
import { home } from "../lab/paths";
import { attempt, run } from "../lab/process";
import { labEnvironment } from "../lab/toolchain";
import { examplePath, exampleStacks } from "../unit/support/examples";
import {
  createStack,
  failed,
  get,
  inLab,
  leftovers,
  podIdentities,
  succeeded,
  taintsOf,
  transcript,
  useLab,
} from "./harness";
import { fromGit, fromTarball, repositoryAt, write } from "./package/projects";
import { w1, w3 } from "./rollout/agents";
import { inTurn } from "./rotation";

const root = mkdtempSync(join(tmpdir(), "weft-package-"));
const [repository, whole, part] = [join(root, "weft"), join(root, "whole"), join(root, "part")];

beforeAll(async () => {
  await repositoryAt(repository);
  await Promise.all([fromTarball(whole, repository), fromGit(part, repository)]);
});
afterAll(() => rmSync(root, { recursive: true }));

const filesIn = (folder: string) => readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();

describe("the package", () => {
  test("is the same from both sources, has every script and no source, and leaves no build behind", () => {
    const [packed, cloned] = [whole, part].map((project) => filesIn(join(project, "node_modules/pulumi-weft")));
    const own = (files: string[] = []) => files.filter((file) => !file.startsWith("node_modules"));
    expect(own(cloned)).toEqual(own(packed));
    const scripts = ["cluster", "components"].flatMap((folder) =>
      filesIn(join(repository, folder)).flatMap((file) => (file.endsWith(".sh") ? `dist/${folder}/${file}` : [])),
    );
    expect(own(packed).filter((file) => /^dist.*\.sh$/.test(file))).toEqual(scripts);
    expect(own(packed).filter((file) => file.endsWith(".ts"))).toEqual(["dist/index.d.ts"]);
    expect(existsSync(join(repository, "dist"))).toBe(false);
  });

  test("shares the project's SDK, and an ES module can import it", async () => {
    const script = `import { ComponentResource } from "@pulumi/pulumi"; import { Flannel } from "pulumi-weft";
      console.log(Flannel.prototype instanceof ComponentResource)`;
    expect(await run(["node", "--input-type=module", "--eval", script], { cwd: part })).toBe("true\n");
  });

  test("has `weft`", async () => {
    for (const cwd of [whole, part]) {
      expect(await run([join(cwd, "node_modules/.bin/weft"), "--version"], { cwd })).toBe(`${version}\n`);
    }
  });

  test.concurrent.for([
    ["commonjs", "node10", "ts"],
    ["node16", "node16", "cts"],
    ["nodenext", "nodenext", "mts"],
  ])("has types under module %s, which need no skipLibCheck", async ([module, resolution, extension], { expect }) => {
    const file = `types.${extension}`;
    write(whole, {
      [file]: `import * as pulumi from "@pulumi/pulumi";
        import { ClusterNetwork, type ClusterNetworkArgs, Flannel, NodeJoin, readStackConfig } from "pulumi-weft";
        const examples: ClusterNetworkArgs[] = ${JSON.stringify(exampleStacks.map(([, args]) => args))};
        const pods: pulumi.Output<string[]> = new ClusterNetwork("c", examples[0]).ranges.pods;
        new NodeJoin("j", { hosts: {}, ssh: { privateKey: pulumi.secret("key") } }, { dependsOn: new Flannel("f") });
        // @ts-expect-error
        new Flannel("f", { backend: "typo" });
        // @ts-expect-error
        new NodeJoin("j", { hosts: { w1: { nodeName: pods[0] } } });
        new NodeJoin("j", { hosts: { w1: { address: pods[0] } } });
        new ClusterNetwork("s", readStackConfig());`,
    });
    const options = [
      "--noEmit",
      "--strict",
      "--target",
      "es2020",
      "--module",
      module!,
      "--moduleResolution",
      resolution!,
    ];
    const { status, output } = await attempt(["node_modules/.bin/tsc", ...options, file], { cwd: whole });
    expect([status, output]).toEqual([0, ""]);
  });
});

describe("on the lab", inTurn("the package"), () => {
  useLab("--workers", "3");

  const pulumi = async (cwd: string, verb: string) =>
    succeeded(await inLab(["pulumi", ...verb.split(" "), "--non-interactive", "--stack", "own"], { cwd }));
  const owners = async () =>
    (await get("configmaps --namespace kube-system --field-selector metadata.name=weft-owners")).items.flatMap(
      ({ data = {} }) => Object.keys(data),
    );

  test("a component previews before its kubeconfig is known, deploys, and keeps that secret", async () => {
    await createStack("own", part);
    const blind = await pulumi(part, "preview");
    expect(blind).toMatch(/\+ +kubernetes:apps\/v1:DaemonSet flannel create/);
    expect(blind).toContain("this preview does not know weft:cluster.kubeconfig");

    expect(await pulumi(part, "up --yes --skip-preview")).toContain("sending traffic from cp1");
    expect((await get("daemonset kube-flannel-ds --namespace kube-flannel")).status.numberReady).toBe(1);
    const key = parse(readFileSync(kubeconfigFile, "utf8")).users[0].user["client-key-data"];
    const state = readFileSync(join(home, ".pulumi/stacks/part/own.json"), "utf8");
    expect(state).toContain("flannel-claim");
    expect([state, ...transcript].some((text) => text.includes(key))).toBe(false);
  });

  test("a kubeconfig that is unknown again replaces nothing of Weft's, and destroy releases the cluster", async () => {
    const again = await pulumi(part, "preview --replace urn:pulumi:own::part::command:local:Command::admin");
    expect(again).toContain("this preview does not know weft:cluster.kubeconfig");
    expect(again).toContain("+-1 to replace");
    expect(await owners()).toEqual(["network"]);
    await pulumi(part, "destroy --yes --skip-preview");
    expect(await owners()).toEqual([]);
  });

  test("ClusterNetwork previews and deploys", async () => {
    await createStack("own", whole);
    expect(await pulumi(whole, "preview")).toContain("join: w1, w2, over SSH as ops");
    expect(await pulumi(whole, "up --yes --skip-preview")).toMatch(/sending traffic from .*w1, w2/);
    expect([await taintsOf("w1"), await taintsOf("w2"), await leftovers()]).toEqual([[], [], []]);
    succeeded(await inLab(["node_modules/.bin/weft", "status"], { cwd: whole }));
  });

  test("moving the project causes no diff", async () => {
    const moved = join(root, "another place");
    renameSync(whole, moved);
    await pulumi(moved, "preview --expect-no-changes --diff");
    await pulumi(moved, "destroy --yes --skip-preview");
  });

  test("a machine that the program creates is joined, by the address and the host key that come with it", async () => {
    const hostKey = await on(w3, "cat /etc/ssh/ssh_host_ed25519_key.pub");
    const creating = (key: string) =>
      `#!/bin/sh\necho '${JSON.stringify({ address: w3.address, hostKey: key.trim() })}'`;
    write(part, { "infra/index.js": readFileSync(examplePath("machines/index.js"), "utf8") });
    const env = { PATH: `${join(part, "cloud")}:${labEnvironment.PATH!}` };
    const run = (words: string) =>
      inLab(["pulumi", ...words.split(" "), "--non-interactive", "--stack", "own"], { cwd: part, env });
    const blind = succeeded(await run("preview --diff"));
    expect(blind).toMatch(/join: w3.*does not know weft:hosts.w3.address/s);
    expect(blind).not.toContain("unknown-");

    // The lab's known_hosts has the right key, and must not count.
    write(part, { "cloud/create-machine": creating(await on(w1, "cat /etc/ssh/ssh_host_ed25519_key.pub")) });
    expect(failed(await run("up --yes --skip-preview"))).toMatch(/host key/i);
    write(part, { "cloud/create-machine": creating(hostKey) });
    const machine = "urn:pulumi:own::part::command:local:Command::w3";
    expect(succeeded(await run(`up --yes --skip-preview --replace ${machine}`))).toContain("traffic flows on w3");
    await pulumi(part, "destroy --yes --skip-preview");
  });

  test("three commands lead from an empty folder to an adopted cluster", async () => {
    const cwd = join(root, "from nothing");
    mkdirSync(cwd);
    // The lab reaches no registry, and the other projects have filled npm's cache.
    const [cache, registry] = await Promise.all(
      ["cache", "registry"].map(async (key) => (await run(["npm", "config", "get", key])).trim()),
    );
    const env = { npm_config_cache: cache, npm_config_registry: registry, npm_config_offline: "true" };
    const pods = await podIdentities();
    const init = [join(part, "node_modules/.bin/weft"), "init", "--stack", "own", "--kubeconfig", kubeconfigFile];
    succeeded(await inLab(init, { cwd, env }));
    succeeded(await inLab(["pulumi", "stack", "init", "own"], { cwd }));
    await pulumi(cwd, "up --yes");
    expect([await owners(), await podIdentities()]).toEqual([expect.arrayContaining(["network", "kubeProxy"]), pods]);
    expect(readFileSync(join(cwd, "Pulumi.own.yaml"), "utf8")).toContain("# yaml-language-server:");
    expect((await inLab("npm run --silent weft -- plan --stack own".split(" "), { cwd })).stdout).toContain(
      "no changes",
    );
  });
});
