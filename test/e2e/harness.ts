import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { parse, stringify } from "yaml";
import { imageNames } from "../lab/build/images";
import { kubeconfigFile } from "../lab/control-plane";
import { on } from "../lab/machine";
import { checkout, home, state } from "../lab/paths";
import { attempt, type Result, run, type RunOptions } from "../lab/process";
import { besideNodes, labEnvironment } from "../lab/toolchain";
import type { LabNode } from "../lab/topology";

/** `$WEFT_E2E=core` skips the tests that are marked as thorough. No other test may depend on one of those. */
export const coreOnly = process.env.WEFT_E2E === "core";
export const thorough = { skip: coreOnly };

export const labCommand = (...args: string[]) => ["npm", "run", "--silent", "lab", "--", ...args];

/** Gives a file or a group a new lab, with no stack deployed. A group's tests run in order and may build on each other. */
export function useLab(...flags: string[]) {
  beforeAll(async () => {
    await run(labCommand("down"));
    await run(labCommand("up", ...flags));
  });
  afterAll(() => run(labCommand("down")));
}

/** A folder that `lab down` removes. */
export function scratch() {
  mkdirSync(join(state, "scratch"), { recursive: true });
  return mkdtempSync(join(state, "scratch/"));
}

export function scratchFile(content: string) {
  const file = join(scratch(), "file.yaml");
  writeFileSync(file, content, { mode: 0o600 });
  return file;
}

/** Everything that any command has printed. */
export const transcript: string[] = [];

export async function inLab(command: string[], options: RunOptions = {}): Promise<Result> {
  const result = await attempt(besideNodes(command), {
    cwd: checkout,
    ...options,
    env: { ...labEnvironment, ...options.env },
  });
  transcript.push(result.output);
  return result;
}

export function succeeded(result: Result) {
  expect(result.status, result.output).toBe(0);
  return result.output;
}

export function failed(result: Result) {
  expect(result.status, result.output).not.toBe(0);
  expect(result.output, "a stack trace").not.toMatch(/^\s+at .*:\d+:\d+|node:\d+\)/m);
  return result.output;
}

export async function kubectl(args: string, input?: object) {
  const result = await inLab(["kubectl", ...args.split(" ")], { input: input && JSON.stringify(input) });
  succeeded(result);
  return result.stdout;
}

export const get = async (what: string) => JSON.parse(await kubectl(`get ${what} --output json`));
export const names = async (what: string): Promise<string[]> =>
  (await get(what)).items.map((item: any) => item.metadata.name);

export async function taintsOf(node: string): Promise<string[]> {
  return ((await get(`node ${node}`)).spec.taints ?? []).map((taint: any) => taint.key);
}

/** Changes if a pod is replaced or one of its containers restarts. */
export async function podIdentities(): Promise<string[]> {
  return (await get("pods --all-namespaces")).items.map(({ metadata, status }: any) => {
    const restarts =
      (status.containerStatuses ?? []).find(({ restartCount }: any) => restartCount > 0)?.restartCount ?? 0;
    return `${metadata.name} ${metadata.uid} ${restarts}`;
  });
}

/** Changes if anything that Weft could write is written. */
export async function clusterFingerprint() {
  const kinds = "namespaces,configmaps,secrets,serviceaccounts,services,clusterroles,clusterrolebindings,daemonsets";
  const objects = (await get(`${kinds} --all-namespaces`)).items.map(
    ({ kind, metadata }: any) => `${kind} ${metadata.name} ${metadata.generation ?? metadata.resourceVersion}`,
  );
  // The test has read the Secrets, and Weft has not printed them.
  transcript.pop();
  const nodes = (await get("nodes")).items.map(({ metadata, spec }: any) => [
    metadata.labels,
    metadata.annotations,
    spec,
  ]);
  return { objects, nodes, pods: await podIdentities() };
}

async function unusedConfigMaps() {
  const mounted = await kubectl("get daemonsets,deployments --all-namespaces --output jsonpath={..configMap.name}");
  const own = await names("configmaps --all-namespaces --selector weft/agent");
  return own.filter(
    (name) => !/^weft-(adopted|installed|arrival)-|^cilium-config$/.test(name) && !mounted.split(" ").includes(name),
  );
}

export async function leftovers() {
  return [
    ...(await names("pods,services,networkpolicies --all-namespaces --selector weft/probe")),
    ...(await names("secrets --all-namespaces --selector weft/join-token")),
    ...(await names("leases --all-namespaces --field-selector metadata.name=weft")),
    ...(await names("configmaps --all-namespaces --selector weft/journal")),
    ...(await unusedConfigMaps()),
  ];
}

/** Starts a pod through the scheduler, so that it runs only on a node that is open to workloads. Returns its addresses. */
export async function startWebPod(node: string): Promise<string[]> {
  const command = ["sh", "-c", `echo ${node} >/tmp/index.html && exec httpd -f -h /tmp`];
  await kubectl("create --filename -", {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `web-${node}` },
    spec: {
      nodeSelector: { "kubernetes.io/hostname": node },
      containers: [{ name: "web", image: imageNames.busybox, command }],
    },
  });
  await kubectl(`wait pod/web-${node} --for condition=Ready --timeout 90s`);
  return (await get(`pod web-${node}`)).status.podIPs.map(({ ip }: any) => ip);
}

export async function fetchFrom(node: string, address: string) {
  const host = address.includes(":") ? `[${address}]` : address;
  return (await kubectl(`exec web-${node} -- timeout 5 wget -q -O - http://${host}/`)).trim();
}

const devFile = parse(readFileSync(join(checkout, "Pulumi.dev.yaml"), "utf8"));

/** Stack `dev`'s settings, without the `weft:` prefix. */
export const devSettings: Record<string, any> = Object.fromEntries(
  Object.entries(devFile.config).map(([key, value]) => [key.replace("weft:", ""), value]),
);

/** For `weft:rollout`, where a probe is meant to fail. */
export const impatient = { probe: { timeout: "8s" } };

/** A stack file with these sections in place of `dev`'s. */
export function stackFile(sections: Record<string, unknown>) {
  const config = Object.entries({ ...devSettings, ...sections })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [`weft:${key}`, value]);
  return scratchFile(stringify({ ...devFile, config: Object.fromEntries(config) }));
}

/** A value as `pulumi config set --secret` writes it to a stack file. */
export async function encrypted(text: string) {
  const file = stackFile({});
  succeeded(
    await inLab(["pulumi", "config", "set", "--secret", "--stack", "dev", "--config-file", file, "it"], {
      input: text,
    }),
  );
  return parse(readFileSync(file, "utf8")).config["weft:it"] as object;
}

/** Everything that a secret must not be in: what any command has printed, Pulumi's files, and these nodes' logs. */
export async function everythingInPlain(nodes: LabNode[]) {
  const stateFiles = readdirSync(join(home, ".pulumi"), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  expect(stateFiles.map(({ name }) => name)).toContain("dev.json");
  const onNodes =
    "journalctl --output cat; grep -rI '' /var/log /etc/kubernetes /tmp /var/lib/kubelet/*.* 2>/dev/null; true";
  return [
    ...transcript,
    ...stateFiles.map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8")),
    ...(await Promise.all(nodes.map((node) => on(node, onNodes)))),
  ].join("\n");
}

export function pulumiCommand(verb: string, sections: Record<string, unknown> = {}, stack = "dev") {
  return ["pulumi", ...verb.split(" "), "--non-interactive", "--stack", stack, "--config-file", stackFile(sections)];
}

export const up = (sections?: Record<string, unknown>, options?: RunOptions) =>
  inLab(pulumiCommand("up --yes --skip-preview", sections), options);

/**
 * Deploys the stack that a group starts from, so that the group runs alone as well as after others.
 * @param current The object in which the group's tests keep their changes. It is reset to `sections`.
 */
export async function startFrom(sections: Record<string, unknown> = {}, current: Record<string, unknown> = {}) {
  for (const key of Object.keys(current)) Reflect.deleteProperty(current, key);
  Object.assign(current, sections);
  succeeded(await up(sections));
}

export const preview = (sections?: Record<string, unknown>, options?: RunOptions) =>
  inLab(pulumiCommand("preview", sections), options);

export async function outputs() {
  return JSON.parse((await inLab(["pulumi", "stack", "output", "--stack", "dev", "--json"])).stdout);
}

export async function expectNoChanges(sections?: Record<string, unknown>, options?: RunOptions) {
  succeeded(await inLab(pulumiCommand("preview --expect-no-changes --diff", sections), options));
}

/** Environment variables with the least RBAC that a preview needs. */
export async function readOnlyCredentials() {
  await kubectl("create serviceaccount reader");
  await kubectl(
    "create clusterrole reader --verb get,list --resource namespaces,nodes,pods,services,configmaps,daemonsets",
  );
  await kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount default:reader");
  const config = parse(readFileSync(kubeconfigFile, "utf8"));
  config.users[0].user = { token: (await kubectl("create token reader")).trim() };
  return { KUBECONFIG: scratchFile(stringify(config)) };
}

const programFiles = [
  "Pulumi.yaml",
  "package.json",
  "tsconfig.json",
  "index.ts",
  "bin",
  "cli",
  "cluster",
  "components",
];

/** The program at another path, as a colleague or a pipeline has it. */
export function anotherCheckout() {
  const folder = scratch();
  for (const name of programFiles) cpSync(join(checkout, name), join(folder, name), { recursive: true });
  symlinkSync(join(checkout, "node_modules"), join(folder, "node_modules"));
  return folder;
}

export async function requireCommit(commit: string) {
  const { status, output } = await attempt(["git", "cat-file", "-e", `${commit}^{commit}`], { cwd: checkout });
  if (status === 0) return;
  throw new Error(
    `This scenario deploys with commit ${commit}, which git cannot find in this clone.\n` +
      `If the clone is shallow, run \`git fetch --unshallow\`.\n${output}`,
  );
}

/** The program as a commit has it, on this checkout's dependencies. */
export async function checkoutAt(commit: string) {
  const [folder, archive] = [scratch(), join(scratch(), "program.tar")];
  await run(["git", "archive", "--output", archive, commit, ...programFiles], { cwd: checkout });
  await run(["tar", "--extract", "--file", archive, "--directory", folder]);
  symlinkSync(join(checkout, "node_modules"), join(folder, "node_modules"));
  return folder;
}

export async function createStack(name: string, cwd: string) {
  writeFileSync(join(cwd, `Pulumi.${name}.yaml`), stringify({ encryptionsalt: devFile.encryptionsalt }));
  succeeded(await inLab(["pulumi", "stack", "init", name, "--no-select"], { cwd }));
}
