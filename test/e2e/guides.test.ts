// The manual's guides, as they are written. The hosts and kubectl judge what each has done.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { kubesprayFlannel } from "../installs/flannel";
import { kill, listProcesses, stepsOf } from "../faults/processes";
import { on } from "../lab/machine";
import { checkout, home } from "../lab/paths";
import { waitUntil } from "../lab/process";
import { besideNodes, labEnvironment } from "../lab/toolchain";
import { versions } from "../lab/versions";
import { applyAll, inventory } from "./adoption/scenario";
import { buildCilium } from "./cilium/cluster";
import { newReader, type Reader } from "./guides/reader";
import {
  coreOnly,
  fetchFrom,
  get,
  kubectl,
  leftovers,
  names,
  podIdentities,
  startWebPod,
  thorough,
  useLab,
} from "./harness";
import { awaitGuestPods, expectOnly, joinAsKubespray, patientRollout, slowly } from "./ipvs/guest";
import { w1 } from "./rollout/agents";
import { inTurn } from "./rotation";

async function proxyVersions() {
  const { items } = await get("pods --namespace kube-system --selector k8s-app=kube-proxy");
  const versionOf = ({ spec }: any) => [spec.nodeName, spec.containers[0].image.split(":v")[1]];
  return Object.fromEntries(items.map(versionOf));
}

const everywhere = (version: string) => ({ cp1: version, w1: version, w2: version });

/** Returns the address of the pod that has answered. */
async function expectTraffic(from: string, to: string) {
  const [, [address = ""]] = await Promise.all([startWebPod(from), startWebPod(to)]);
  expect(await fetchFrom(from, address)).toBe(to);
  await kubectl(`delete pods web-${from} web-${to} --grace-period 1`);
  return address;
}

/** Kills Pulumi and its step when the second node's kube-proxy restarts. */
async function killRollout({ cwd, env }: Reader) {
  const [command, ...args] = besideNodes(["pulumi", "up", "--skip-preview"]);
  const pulumi = spawn(command!, args, { cwd, env: { ...process.env, ...labEnvironment, ...env }, stdio: "ignore" });
  const hasBegun = async () =>
    Object.values(await proxyVersions()).filter((it) => it === versions.kubernetes).length > 1;
  const ended = once(pulumi, "exit");
  await waitUntil("the second node's restart", hasBegun, 180);
  for (const pid of [pulumi.pid!, ...stepsOf(pulumi.pid!, listProcesses())]) kill(pid);
  await ended;
}

test("every guide is followed here", () => {
  const guides = readdirSync(join(checkout, "docs/guides")).map((file) => file.replace(".md", ""));
  const own = readFileSync(__filename, "utf8");
  expect(guides.filter((guide) => !own.includes(`follow("${guide}"`))).toEqual([]);
});

describe("the guides, on a new cluster", inTurn("the guides"), () => {
  if (!coreOnly) buildCilium();
  useLab("--workers", "3", ...(coreOnly ? [] : ["--cilium"]));
  let reader: Reader;
  beforeAll(async () => void (reader = await newReader()));

  test("a new cluster", async () => {
    await reader.follow("new-cluster", {
      Preview: { check: async () => expect(await names("nodes")).toEqual(["cp1"]) },
    });
    await expectTraffic("w1", "w2");
  });

  test("an upgrade", thorough, async () => {
    const { kubernetes: newer, olderKubeProxy: older } = versions;
    await reader.type(`pulumi config set --path weft:kubeProxy.version v${older} && pulumi up --skip-preview`);
    await reader.follow("upgrade", {
      "Upgrade the canary": {
        exits: { "npx weft status": 3 },
        check: async () => expect(await proxyVersions()).toEqual({ ...everywhere(older), w1: newer }),
      },
      "Upgrade the other nodes": { check: async () => expect(await proxyVersions()).toEqual(everywhere(newer)) },
      "Rolling back": { check: async () => expect(await proxyVersions()).toEqual(everywhere(older)) },
    });
    await reader.type("pulumi preview && pulumi config rm weft:rollout");
  });

  test("a failed run", thorough, async () => {
    await reader.type("git init --quiet && git add --all && git commit --quiet --message Start");
    await reader.type(`pulumi config set --path weft:kubeProxy.version v${versions.kubernetes}`);
    await reader.type("git commit --quiet --all --message Upgrade");
    await killRollout(reader);
    // The lock of a step that was killed expires in 15 s, and until then the run counts as running.
    await waitUntil("the lock to expire", async () =>
      (await reader.type("npx weft status || true")).includes("interrupted"),
    );
    await reader.follow("failed-run", {
      "Find out where the run stands": {
        exits: { "npx weft status": 3 },
        check: (output) => expect(output).toMatch(/a rollout was interrupted.*AgentChanging/s),
      },
    });
    expect([await proxyVersions(), await leftovers()]).toEqual([everywhere(versions.olderKubeProxy), []]);
  });

  test("replacing a worker", async () => {
    await reader.follow("replacing-a-worker");
    expect(await names("nodes")).toEqual(["cp1", "w2", "w3"]);
    expect(await on(w1, "ls /etc/kubernetes")).not.toContain("kubelet.conf");
    await expectTraffic("w2", "w3");
  });

  test("a pipeline", async () => {
    await reader.follow("pipelines", {
      "Setting it up": { check: (output) => expect(output).toContain("no changes") },
    });
  });

  test("moving to Cilium", { ...slowly, ...thorough }, async () => {
    await reader.follow("migration");
    expect(await names("daemonsets --all-namespaces")).toEqual(["cilium", "kube-proxy"]);
    expect(await expectTraffic("w2", "w3")).toMatch(/^10\.245\./);
  });
});

describe("the guides, on Kubespray's cluster", { ...slowly, ...thorough }, () => {
  useLab("--layout", "kubespray", "--vm", "w1", "--proxy-mode", "ipvs");
  let reader: Reader;
  beforeAll(async () => {
    await Promise.all([joinAsKubespray(), applyAll(kubesprayFlannel())]);
    await awaitGuestPods();
    const folder = dirname(inventory("kube_network_plugin: flannel"));
    cpSync(folder, join(home, "kubespray/inventory/prod"), { recursive: true });
    reader = await newReader();
  }, slowly.timeout);

  test("taking it over", async () => {
    const pods = await podIdentities();
    await reader.follow("kubespray", {
      "Import the inventory": { check: () => reader.edit({ config: { "weft:rollout": patientRollout } }) },
      Preview: {
        check: (output) =>
          expect(output).toMatch(
            /kube-proxy: adopted as it runs; nothing restarts[^]*flannel: adopted as it runs; nothing restarts/,
          ),
      },
    });
    await waitUntil("the probe's pods to go", async () => (await leftovers()).length === 0);
    expect(await podIdentities()).toEqual(pods);
  });

  test("leaving IPVS", async () => {
    await expectOnly("ipvs");
    await reader.follow("leaving-ipvs");
    await expectOnly("nftables");
    expect(await kubectl("get nodes")).not.toContain("SchedulingDisabled");
  });
});
