import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { on } from "../lab/machine";
import { cache, checkout, state } from "../lab/paths";
import { attempt, run } from "../lab/process";
import { knownHostsFile } from "../lab/ssh";
import { controlPlane, namespacePrefix } from "../lab/topology";
import { failed, labCommand, scratch, succeeded } from "./harness";

const main = ["--require", "tsx/cjs", join(checkout, "test/lab/main.ts")];
const lab = (...args: string[]) => attempt(labCommand(...args));

beforeAll(() => run(labCommand("down")));
afterAll(() => run(labCommand("down")));

test("names every missing prerequisite before it changes anything", async () => {
  const folder = mkdtempSync(join(tmpdir(), "weft-"));
  symlinkSync(process.execPath, join(folder, "node"));
  const output = failed(
    await attempt([process.execPath, ...main, "up"], { env: { PATH: folder, WEFT_LAB_CACHE: join(folder, "cache") } }),
  );
  expect(output).toContain("apt-get is not on the PATH");
  expect(output).toContain("micromamba, mamba or conda");
  expect(readdirSync(folder)).toEqual(["node"]);
  rmSync(folder, { recursive: true });
});

test("starts after an `up` that was killed halfway", async () => {
  const first = spawn(process.execPath, [...main, "up", "--workers", "1"]);
  first.stderr.on("data", (chunk: Buffer) => chunk.includes("✓ Booting 1 worker") && first.kill("SIGKILL"));
  expect(await once(first, "exit")).toEqual([null, "SIGKILL"]);
  expect(failed(await lab("exec", "true"))).toContain("The lab is not up");
  expect(succeeded(await lab("up", "--workers", "1"))).toMatch(
    /(official|stand-in) language host, (official|stand-in) command provider/,
  );
});

test("exec and ssh pass on the exit status", async () => {
  expect((await lab("exec", "sh", "-c", "exit 7")).status).toBe(7);
  expect(await lab("ssh", "w1", "hostname; exit 9")).toMatchObject({ status: 9, stdout: "w1\n" });
});

test("every host key is different, and etcd wants a client certificate", async () => {
  const keys = readFileSync(knownHostsFile, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(" ")[2]);
  expect(new Set(keys).size).toBe(4);
  const health = `curl --silent --cacert etcd/ca.crt https://${controlPlane.address}:2379/health`;
  const script = `cd /etc/kubernetes/pki; ${health} || echo refused; ${health} --cert apiserver-etcd-client.crt --key apiserver-etcd-client.key`;
  expect(await on(controlPlane, script)).toMatch(/^refused\n.*"health":"true"/);
});

test("load puts an image on every node", async () => {
  const archive = join(scratch(), "image.tar");
  const ctr = "ctr --namespace k8s.io images";
  await on(controlPlane, `${ctr} tag ${imageNames.busybox} lab.invalid/extra:1`);
  await run(["sh", "-c", '"$@" >"$0"', archive, ...labCommand("ssh", "cp1", `${ctr} export - lab.invalid/extra:1`)]);
  succeeded(await lab("load", archive));
  expect((await lab("ssh", "w1", `${ctr} list --quiet`)).stdout).toContain("lab.invalid/extra:1");
});

test("down leaves no process, mount, namespace or control group", async () => {
  succeeded(await lab("exec", "sh", "-c", "sleep 1000 >/dev/null 2>&1 &"));
  const namespaces = readdirSync("/run/netns").filter((name) => name.startsWith(namespacePrefix));
  const pids = (await Promise.all(namespaces.map((name) => run(["ip", "netns", "pids", name]))))
    .join("")
    .trim()
    .split("\n");
  expect(pids.length).toBeGreaterThan(10);

  succeeded(await lab("down"));
  const states = await attempt(["ps", "-o", "stat=,args=", "-p", pids.join()]);
  expect(states.stdout.split("\n").filter((line) => /^[^Z]/.test(line))).toEqual([]);
  expect(
    readFileSync("/proc/mounts", "utf8")
      .split("\n")
      .filter((line) => line.includes(cache) || line.includes(namespacePrefix)),
  ).toEqual([]);
  expect(await run(["find", "/sys/fs/cgroup", "-maxdepth", "2", "-name", `${namespacePrefix}*`])).toBe("");
  expect(existsSync(state)).toBe(false);
});
