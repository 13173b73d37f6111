// The lab as the contenders see it, and the checks that a job was really done.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isReady } from "../../cluster/state/placement";
import { upstreamFlannel } from "../installs/flannel";
import { defaultShape } from "../lab/lifecycle";
import { checkout, state } from "../lab/paths";
import { LabError, run, waitUntil } from "../lab/process";
import { besideNodes, labEnvironment } from "../lab/toolchain";
import { nodesOf, workersOf } from "../lab/topology";

export const shape = { ...defaultShape, workers: 10 };
export const nodes = nodesOf(shape);
export const workers = workersOf(shape);

/** The lab's kernel does not show its configuration. */
export const ignoredCheck = "SystemVerification";
export const proxy = ["daemonset/kube-proxy", "--namespace", "kube-system"];

export const inLab = (command: string[], env: NodeJS.ProcessEnv = {}) =>
  run(besideNodes(command), { cwd: checkout, env: { ...labEnvironment, ...env } });
export const kubectl = (...args: string[]) => inLab(["kubectl", ...args]);

/** A file that `lab down` removes. JSON is YAML too. */
export function jsonFile(name: string, content: object): string {
  writeFileSync(join(state, name), JSON.stringify(content));
  return join(state, name);
}

export const flannelManifest = () =>
  jsonFile("flannel.json", { apiVersion: "v1", kind: "List", items: upstreamFlannel() });

export async function pods(...flags: string[]): Promise<any[]> {
  return JSON.parse(await kubectl("get", "pods", "--all-namespaces", "--output", "json", ...flags)).items;
}

export const proxyPods = () => pods("--selector", "k8s-app=kube-proxy");

/** So that no job pays for the end of the one before. */
export async function settle() {
  await waitUntil("every pod to be Ready", async () => (await pods()).every(isReady), 180);
}

export function demand(holds: boolean, what: string) {
  if (!holds) throw new LabError(`The job was timed, but ${what}.`);
}

export async function demandJoined() {
  const flannel = await pods("--selector", "app=flannel");
  demand(flannel.filter(isReady).length === nodes.length, "Flannel is not Ready on every node");
}

export async function demandReplaced(before: readonly any[]) {
  const old = new Set(before.map(({ metadata }) => metadata.uid));
  const fresh = (await proxyPods()).filter(({ metadata }) => !old.has(metadata.uid));
  demand(fresh.length === nodes.length, "some node has kept its kube-proxy");
}
