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

let cwd: string;

test("a run of the components alone, killed while it probes, cleans up and resumes", async () => {
  cwd = anotherCheckout();
  writeFileSync(join(cwd, "index.ts"), program);
  const [command, ...args] = besideNodes(pulumiCommand("up --yes --skip-preview"));
  const pulumi = spawn(command!, args, { cwd, env: { ...process.env, ...labEnvironment } });
  let output = "";
  for (const stream of [pulumi.stdout, pulumi.stderr]) {
    stream.on("data", (chunk: Buffer) => {
      output += chunk.toString();
      if (output.includes("sending traffic from w1, w2")) pulumi.kill("SIGKILL");
    });
  }
  expect(await once(pulumi, "exit"), output).toEqual([null, "SIGKILL"]);
  await waitUntil(
    "the orphaned step to clean up",
    async () => (await names("pods,services,leases -A -l app.kubernetes.io/managed-by=weft")).length === 0,
  );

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
