// The least that the jobs can take: kubeadm and kubectl, side by side, with no checks.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { imageNames } from "../lab/build/images";
import { on } from "../lab/machine";
import { checkout, state } from "../lab/paths";
import { controlPlane } from "../lab/topology";
import {
  demandJoined,
  demandReplaced,
  flannelManifest,
  ignoredCheck,
  inLab,
  jsonFile,
  kubectl,
  nodes,
  proxy,
  proxyPods,
  settle,
  workers,
} from "./cluster";
import type { Entrant } from "./contender";

const flannel = ["daemonset/kube-flannel-ds", "--namespace", "kube-flannel"];

/** The least that a program of Weft's form can declare. Like Weft, it loads no more of the Kubernetes SDK than it uses. */
const leastProgram = `
const { local } = require("@pulumi/command");
const { ConfigMap } = require("@pulumi/kubernetes/core/v1/configMap");
new local.Command("least", { create: "true" });
new ConfigMap("least", {});
`;

/** Deploys that program, and returns what runs it again. */
async function deployLeastProgram() {
  const folder = join(state, "least");
  mkdirSync(folder);
  symlinkSync(join(checkout, "node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "index.js"), leastProgram);
  jsonFile("least/Pulumi.yaml", { name: "least", runtime: { name: "nodejs", options: { typescript: false } } });
  const pulumi = (...args: string[]) => inLab(["pulumi", "--cwd", folder, ...args]);
  const up = () => pulumi("up", "--yes", "--skip-preview");
  await pulumi("stack", "init", "least");
  await up();
  return up;
}

/** As many as the gate may start for a rollout. They do nothing. */
function twoPodsOnEachNode() {
  const pod = (nodeName: string, hostNetwork: boolean) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `${nodeName}-${hostNetwork ? "host" : "pod"}` },
    spec: {
      nodeName,
      hostNetwork,
      containers: [{ name: "idle", image: imageNames.busybox, command: ["sleep", "1h"] }],
    },
  });
  const items = nodes.flatMap(({ name }) => [pod(name, true), pod(name, false)]);
  return jsonFile("pods.json", { apiVersion: "v1", kind: "List", items });
}

export const floor: Entrant = async (time) => {
  const manifest = flannelManifest();
  await time("join", async () => {
    const command = (await on(controlPlane, "kubeadm token create --print-join-command")).trim();
    await Promise.all([
      kubectl("apply", "--filename", manifest),
      ...workers.map((worker) => on(worker, `${command} --ignore-preflight-errors ${ignoredCheck}`)),
    ]);
    await kubectl("wait", ...flannel, `--for=jsonpath={.status.numberReady}=${nodes.length}`, "--timeout", "180s");
  });
  await demandJoined();

  await settle();
  await time("idle", await deployLeastProgram());

  const before = await proxyPods();
  await time("replace", async () => {
    await kubectl("rollout", "restart", ...proxy);
    await kubectl("rollout", "status", ...proxy);
  });
  await demandReplaced(before);

  await settle();
  const pods = twoPodsOnEachNode();
  await time("pods", async () => {
    await kubectl("create", "--filename", pods);
    await kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout", "180s");
  });
};
