import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { on } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { besideNodes, labEnvironment } from "../lab/toolchain";
import { worker } from "../lab/topology";
import {
  anotherCheckout,
  expectNoChanges,
  fetchFrom,
  inLab,
  kubectl,
  leftovers,
  names,
  pulumiCommand,
  startWebPod,
  succeeded,
  taintsOf,
  up,
  useLab,
} from "./harness";

useLab();

const program = `
import { Flannel, KubeProxy, NodeJoin } from "./components";

const cluster = { kubeconfig: "~/.kube/config" };
const proxy = new KubeProxy("proxy", { cluster });
const flannel = new Flannel("flannel", { cluster, backend: "host-gw", mtu: 1400, interface: { cidr: "10.99.0.0/25" } }, { dependsOn: proxy });
new NodeJoin(
  "workers",
  { cluster, hosts: { w1: { address: "10.99.0.21" }, w2: { address: "10.99.0.22" } }, ssh: { privateKey: "~/.ssh/id_ed25519" } },
  { dependsOn: flannel },
);
`;

/** Runs `pulumi up`, signals it once it prints `cue`, and waits until its step has cleaned up. */
async function interrupt(cwd: string, cue: string, signal: NodeJS.Signals) {
  const [command, ...args] = besideNodes(pulumiCommand("up --yes --skip-preview"));
  const pulumi = spawn(command!, args, { cwd, env: { ...process.env, ...labEnvironment } });
  let output = "";
  for (const stream of [pulumi.stdout, pulumi.stderr]) {
    stream.on("data", (chunk: Buffer) => {
      output += chunk.toString();
      if (output.includes(cue) && !pulumi.killed) pulumi.kill(signal);
    });
  }
  await once(pulumi, "exit");
  expect(pulumi.killed, output).toBe(true);
  const remains = "pods,services,leases --all-namespaces --selector app.kubernetes.io/managed-by=weft";
  await waitUntil("the step to clean up", async () => (await names(remains)).length === 0);
}

test("a run of the components alone, cancelled and then killed while it probes, cleans up and resumes", async () => {
  const cwd = anotherCheckout();
  writeFileSync(join(cwd, "index.ts"), program);
  await interrupt(cwd, "sending traffic from cp1", "SIGINT");
  await interrupt(cwd, "sending traffic from w1, w2", "SIGKILL");

  succeeded(await inLab(["pulumi", "cancel", "--yes", "--stack", "dev"], { cwd }));
  succeeded(await up({}, { cwd }));
  expect([await taintsOf("w1"), await taintsOf("w2"), await leftovers()]).toEqual([[], [], []]);
  await expectNoChanges({}, { cwd });
});

test("host-gw routes between the nodes, with the MTU asked for", async () => {
  const [[onW1]] = await Promise.all([startWebPod("w1"), startWebPod("w2")]);
  expect(await fetchFrom("w2", onW1!)).toBe("w1");
  expect(await on(worker(2), `ip route get ${onW1}`)).toContain("via 10.99.0.21 dev eth0");
  expect(await kubectl("exec web-w1 -- cat /sys/class/net/eth0/mtu")).toBe("1400\n");
});
