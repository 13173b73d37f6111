import { spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { joinControlPlane, startControlPlane, stopControlPlane } from "../lab/control-plane";
import { on } from "../lab/machine";
import { cache, checkout, state } from "../lab/paths";
import { attempt, run } from "../lab/process";
import { knownHostsFile } from "../lab/ssh";
import { controlPlane, controlPlaneNode, namespacePrefix, worker } from "../lab/topology";
import { createStack, failed, inLab, kubectl, labCommand, names, scratch, succeeded, thorough } from "./harness";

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

test.each([
  ["--control-planes", "6", "--control-planes takes 1 to 5, not 6."],
  ["--kubernetes", "1.30", "--kubernetes takes a whole version from 1.22.0 on"],
  ["--kubernetes", "1.30.99", "conda-forge does not have Kubernetes 1.30.99."],
])("refuses %s %s", async (flag, value, message) => {
  expect(failed(await lab("up", flag, value))).toContain(message);
});

test("starts after an `up` that was killed halfway", async () => {
  const first = spawn(process.execPath, [...main, "up", "--workers", "1"]);
  first.stderr.on("data", (chunk: Buffer) => chunk.includes("✓ Booting 1 worker") && first.kill("SIGKILL"));
  expect(await once(first, "exit")).toEqual([null, "SIGKILL"]);
  expect(failed(await lab("exec", "true"))).toContain("The lab is not up");
  expect(succeeded(await lab("up", "--workers", "1"))).toMatch(
    /(official|stand-in) language host, (official|stand-in) command provider, (official|stand-in) tls provider/,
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

test("HAProxy runs unprivileged in a pod, and not on the nodes", async () => {
  expect(await on(worker(1), "systemctl is-enabled haproxy; systemctl is-active haproxy; openssl version")).toMatch(
    /^disabled\ninactive\nOpenSSL/,
  );
  const config = `listen api
  bind 127.0.0.1:7443
  option httpchk GET /readyz
  server cp1 ${controlPlane.address}:6443 check check-ssl verify none
listen health
  mode http
  bind 127.0.0.1:7444
  http-request return status 200 content-type text/plain lf-string %[srv_is_up(api/cp1)]
`;
  const command = ["sh", "-c", 'echo "$0" >/tmp/config && exec haproxy -W -db -f /tmp/config', config];
  await kubectl("create --filename -", {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "haproxy" },
    spec: {
      nodeName: controlPlane.name,
      hostNetwork: true,
      securityContext: { runAsUser: 99, runAsGroup: 99 },
      containers: [{ name: "haproxy", image: imageNames.haproxy, command }],
    },
  });
  await kubectl("wait pod/haproxy --for condition=Ready --timeout 60s");
  const curl = "curl --silent --retry 5 --retry-connrefused --cacert /etc/kubernetes/pki/ca.crt";
  // A server counts as up until its first check, which is over within the wait.
  const script = `${curl} https://localhost:7443/readyz https://127.0.0.1:7443/readyz; sleep 3; ${curl} 127.0.0.1:7444`;
  expect(await on(controlPlane, script)).toBe("okok1");
});

const tlsProgram = `
const tls = require("@pulumi/tls");
const { ca, commonName } = require("./inputs.json");
const { privateKeyPem } = new tls.PrivateKey("key", { algorithm: "ECDSA", ecdsaCurve: "P256" });
const { certRequestPem } = new tls.CertRequest("request", { privateKeyPem, subject: { commonName } });
const allowedUses = ["client_auth", "digital_signature", "key_encipherment"];
const { certPem } = new tls.LocallySignedCert("cert", { ...ca, certRequestPem, allowedUses, validityPeriodHours: 2 });
module.exports = { privateKeyPem, certPem };
`;

test("the tls provider issues a certificate that etcd accepts, and again when an input changes", thorough, async () => {
  const cwd = scratch();
  writeFileSync(join(cwd, "Pulumi.yaml"), "name: tls\nruntime: { name: nodejs, options: { typescript: false } }\n");
  writeFileSync(join(cwd, "package.json"), "{}");
  writeFileSync(join(cwd, "index.js"), tlsProgram);
  symlinkSync(join(checkout, "node_modules"), join(cwd, "node_modules"));
  await createStack("tls", cwd);
  const pulumi = async (args: string) =>
    succeeded(await inLab(["pulumi", ...args.split(" "), "--stack", "tls"], { cwd }));
  const caFile = "/etc/kubernetes/pki/etcd/ca";
  const ca = {
    caCertPem: await on(controlPlane, `cat ${caFile}.crt`),
    caPrivateKeyPem: await on(controlPlane, `cat ${caFile}.key`),
  };

  for (const [commonName, summary] of [
    ["first", "4 created"],
    ["second", "2 replaced"],
  ]) {
    writeFileSync(join(cwd, "inputs.json"), JSON.stringify({ ca, commonName }));
    expect(await pulumi("up --yes")).toContain(summary);
  }
  await pulumi("preview --refresh --expect-no-changes");
  expect(await pulumi("stack export")).not.toContain("PRIVATE KEY");
  const { privateKeyPem, certPem } = JSON.parse(await pulumi("stack output --json --show-secrets"));
  expect(new X509Certificate(certPem).subject).toBe("CN=second");
  const health = `curl --silent --cacert ${caFile}.crt --cert /run/client.pem https://${controlPlane.address}:2379/health`;
  expect(
    await on(controlPlane, `cat >/run/client.pem && ${health}`, { input: `${certPem}${privateKeyPem}` }),
  ).toContain('"health":"true"');
  await pulumi("destroy --yes");
});

test("a lab with one control plane takes no other", async () => {
  await expect(joinControlPlane(worker(1))).rejects.toThrow("--control-planes 2");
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

test("a worker becomes a control plane, and cp2 works alone", thorough, async () => {
  succeeded(await lab("up", "--control-planes", "2", "--workers", "1"));
  const cp2 = controlPlaneNode(2);
  await joinControlPlane(worker(1));
  expect(await names("nodes --selector node-role.kubernetes.io/control-plane")).toEqual(["cp1", "cp2", "w1"]);

  await Promise.all([stopControlPlane(controlPlane), stopControlPlane(worker(1))]);
  failed(await inLab(["kubectl", "get", "nodes"]));
  const viaCp2 = (args: string, input?: object) => kubectl(`--server https://${cp2.address}:6443 ${args}`, input);
  // A Job takes the controller manager, the scheduler and the kubelet.
  const containers = [{ name: "true", image: imageNames.busybox, command: ["true"] }];
  const nodeSelector = { "kubernetes.io/hostname": cp2.name };
  const spec = {
    hostNetwork: true,
    restartPolicy: "Never",
    nodeSelector,
    tolerations: [{ operator: "Exists" }],
    containers,
  };
  await viaCp2("create --filename -", {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "alone" },
    spec: { template: { spec } },
  });
  await viaCp2("wait job/alone --for condition=Complete --timeout 90s");

  await startControlPlane(controlPlane);
  expect(await names("jobs")).toEqual(["alone"]);
});
