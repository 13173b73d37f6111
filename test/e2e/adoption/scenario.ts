// Import, adopt, change, roll back and join, on a cluster that Weft has not made.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, type TestOptions } from "vitest";
import { kubeconfigFile } from "../../lab/control-plane";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { cp1, w1, w2 } from "../calico/cluster";
import {
  devSettings,
  expectNoChanges,
  failed,
  get,
  impatient,
  inLab,
  kubectl,
  leftovers,
  names,
  podIdentities,
  scratch,
  succeeded,
  up,
} from "../harness";

export interface Scenario {
  /** Applies the plugin, with all that someone has then set by hand. */
  install: () => Promise<unknown>;
  /** The DaemonSet and its namespace, as kubectl's arguments. */
  daemonSet: string;
  /** For the inventory's group_vars. */
  variables: string;
  /** What the import must give for `weft:network`, and say. */
  imported: object;
  said: RegExp[];
  /** Fails unless all that was set by hand is still there. */
  expectHandSet: () => Promise<unknown>;
  /** Settings that no node passes the gate with, and some that all do. */
  harmful: object;
  change: object;
  expectChanged: () => Promise<unknown>;
}

export type Stack = Record<string, any>;

export const applyAll = (items: object[]) =>
  kubectl("apply --server-side=false --filename -", { apiVersion: "v1", kind: "List", items });

/** Applies a manifest of Calico or Canal, with these variables for calico-node. */
export async function installCalico(objects: any[], daemonSet: string, variables: Record<string, string>) {
  const all = structuredClone(objects);
  const { containers } = all.find(({ kind }) => kind === "DaemonSet").spec.template.spec;
  const node = containers.find((each: any) => each.name === "calico-node");
  node.env = node.env.filter((each: any) => !(each.name in variables));
  node.env.push(...Object.entries(variables).map(([name, value]) => ({ name, value })));
  const isDefinition = ({ kind }: any) => kind === "CustomResourceDefinition";
  await kubectl("create --filename -", { apiVersion: "v1", kind: "List", items: all.filter(isDefinition) });
  await kubectl("wait crd --all --for condition=Established");
  await applyAll(all.filter((each) => !isDefinition(each)));
  await kubectl(`rollout status daemonset/${daemonSet} --namespace kube-system --timeout 240s`);
}

export function inventory(variables: string) {
  const folder = scratch();
  mkdirSync(join(folder, "group_vars"));
  writeFileSync(join(folder, "group_vars/k8s_cluster.yml"), `kube_proxy_mode: ipvs\n${variables}\n`);
  const host = ({ name, address }: typeof w1) => `${name} ansible_host=${address}`;
  const groups = [
    `[kube_control_plane]\n${host(cp1)}\n[etcd]\ncp1\n[kube_node]\n${host(w1)}`,
    "[k8s_cluster:children]\nkube_control_plane\nkube_node",
    "[all:vars]\nansible_user=ops\nansible_ssh_private_key_file=~/.ssh/id_ed25519",
  ];
  writeFileSync(join(folder, "inventory.ini"), `${groups.join("\n")}\n`);
  return join(folder, "inventory.ini");
}

/** An imported stack, whose sections take the place of all of `dev`'s. */
export async function importStack(...args: string[]): Promise<{ stack: Stack; said: string }> {
  const result = await inLab(["weft", "import", ...args, "--kubeconfig", kubeconfigFile, "--json"]);
  succeeded(result);
  const { stack, notes } = JSON.parse(result.stdout);
  const sections = Object.entries(stack.config).map(([key, value]) => [key.replace("weft:", ""), value]);
  const none = Object.keys(devSettings).map((key) => [key, undefined]);
  return { stack: Object.fromEntries([...none, ...sections]), said: notes.map(({ text }: any) => text).join("\n") };
}

export async function everyPodIsReady() {
  const { items } = await get("pods --all-namespaces");
  const isReady = ({ metadata, status }: any) =>
    !metadata.deletionTimestamp &&
    status.conditions?.some(({ type, status }: any) => type === "Ready" && status === "True");
  return items.every(isReady);
}

/** @param rest Options for the tests that follow the adoption itself. */
export function adopts(scenario: Scenario, rest: TestOptions = {}) {
  const state = { stack: {} as Stack, template: {}, hashes: [] as string[] };
  const withNetwork = (settings: object): Stack => ({
    ...state.stack,
    network: { ...state.stack.network, ...settings },
  });
  const template = async () => (await get(scenario.daemonSet)).spec.template;
  const hashes = async () => {
    const { metadata } = await get(scenario.daemonSet);
    const { items } = await get(`pods --namespace ${metadata.namespace}`);
    const own = items.filter(
      (pod: any) => pod.metadata.ownerReferences?.[0].uid === metadata.uid && !pod.metadata.deletionTimestamp,
    );
    return [...new Set<string>(own.map((pod: any) => pod.metadata.labels["controller-revision-hash"]))];
  };
  const expectAsAdopted = async () =>
    expect([await template(), await hashes()]).toEqual([state.template, state.hashes]);

  test("the import gives what runs, and says where the inventory differs", async () => {
    await on(w1, await on(cp1, "kubeadm token create --print-join-command"));
    await scenario.install();
    await kubectl(`rollout status ${scenario.daemonSet} --timeout 180s`);
    await waitUntil("every pod", everyPodIsReady, 120);

    const { stack, said } = await importStack(inventory(scenario.variables));
    expect(stack).toMatchObject({ network: scenario.imported, kubeProxy: { mode: "iptables", version: "v1.34.3" } });
    for (const words of [/ipvs/, ...scenario.said]) expect(said).toMatch(words);
    Object.assign(state, { stack, template: await template(), hashes: await hashes() });
  });

  test("it is adopted with the same pods, and the next preview is empty", async () => {
    const pods = await podIdentities();
    const output = succeeded(await up(state.stack));
    expect(output.match(/adopted as it runs; nothing restarts/g)?.length).toBeGreaterThanOrEqual(2);
    expect(output).toMatch(/old manifests again undoes Weft[^]*traffic flows on cp1, w1/);
    await expectNoChanges(state.stack);
    await waitUntil("the probe's pods to go", async () => (await leftovers()).length === 0);
    expect(await podIdentities()).toEqual(pods);
    await expectAsAdopted();
    await scenario.expectHandSet();
  });

  test("a first change that does harm is rolled back to the adopted template", rest, async () => {
    const output = failed(
      await up({ ...withNetwork(scenario.harmful), rollout: { ...impatient, nodeTimeout: "60s" } }),
    );
    expect(output).toMatch(/Restored the earlier \w+ and its CNI files on w1: traffic flows/);
    await expectAsAdopted();
    await expectNoChanges(state.stack);
  });

  test("a change is a gated rollout, and keeps what was set by hand", rest, async () => {
    const changed = withNetwork(scenario.change);
    expect(succeeded(await up(changed))).toMatch(/w1: traffic flows[^]*cp1: traffic flows \(2 of 2\)/);
    await scenario.expectChanged();
    await scenario.expectHandSet();
    await expectNoChanges(changed);
  });

  test("reverting it brings the adopted template back, and a worker joins with that", rest, async () => {
    const stack = { ...state.stack, hosts: { ...state.stack.hosts, w2: { address: w2.address } } };
    expect(succeeded(await up(stack))).toMatch(/traffic flows on .*w2/);
    await expectAsAdopted();
    await scenario.expectHandSet();
    await expectNoChanges(stack);
    expect(await leftovers()).toEqual([]);
    state.stack = stack;
  });
  return state;
}

export async function expectUninstalled(stack: Stack, name: RegExp, staying: string[] = []) {
  succeeded(await up({ ...stack, network: { ...stack.network, state: "removed" } }));
  const kinds = "daemonsets,deployments,services,configmaps,serviceaccounts,clusterroles,clusterrolebindings";
  expect((await names(`${kinds} --all-namespaces`)).filter((each) => name.test(each))).toEqual(staying);
  expect(await on(w1, "ls /etc/cni/net.d; ip route; ip link")).not.toMatch(name);
}

export async function variablesIn(daemonSet: string, container: string): Promise<Record<string, string>> {
  const { containers } = (await get(daemonSet)).spec.template.spec;
  const { env } = containers.find(({ name }: any) => name === container);
  return Object.fromEntries(env.map(({ name, value }: any) => [name, value]));
}
