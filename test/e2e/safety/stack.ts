import { expect } from "vitest";
import { worker } from "../../lab/topology";
import { brokenPaths } from "../../faults/traffic";
import {
  devSettings,
  expectNoChanges,
  get,
  impatient,
  inLab,
  kubectl,
  leftovers,
  names,
  pulumiCommand,
  startFrom,
  succeeded,
} from "../harness";

export const inSystem = "--namespace kube-system";
export const flannel = "daemonset kube-flannel-ds --namespace kube-flannel";

export const proxyWith = (syncPeriod: string) => ({ mode: "iptables", config: { iptables: { syncPeriod } } });

/** The current stack. A test that leaves a change in place writes it here. */
export const current = { kubeProxy: {}, network: { plugin: "flannel" }, hosts: {} as Record<string, object> };

/** Resets `current` to this sync period of kube-proxy and these settings of w1 and w2, and deploys it. */
export function startWith(syncPeriod: string, eachWorker: object = {}) {
  current.kubeProxy = proxyWith(syncPeriod);
  current.hosts = { w1: eachWorker, w2: eachWorker };
  return startFrom(stack());
}

/** Each of `hosts` takes the place of that worker's settings. */
export function stack({ hosts, ...sections }: Record<string, any> = {}) {
  const workers = Object.entries<object>({ ...current.hosts, ...hosts }).map(([name, own]) => [
    name,
    { address: worker(Number(name.slice(1))).address, ...own },
  ]);
  const rollout = { ...impatient, maxUnavailable: 1, ...sections.rollout };
  return { ...current, ...sections, rollout, hosts: { cp1: devSettings.hosts.cp1, ...Object.fromEntries(workers) } };
}

export const pulumi = (words: string, sections = stack()) => inLab(pulumiCommand(words, sections));
export const upWith = (flags: string, sections = stack()) =>
  pulumi(`up --yes --skip-preview ${flags}`.trim(), sections);

export const patch = (what: string, operations: object[]) =>
  kubectl(`patch ${what} --type json --patch ${JSON.stringify(operations)}`);

/** Deletes and recreates an object, as a restore from a backup does. */
export async function makeAnew(what: string, change: (object: any) => void = () => undefined) {
  const object = await get(what);
  change(object);
  await kubectl("replace --force --cascade=orphan --filename -", object);
}

export async function proxyConfigMap() {
  const { volumes } = (await get(`daemonset kube-proxy ${inSystem}`)).spec.template.spec;
  return `configmap ${volumes.find(({ configMap }: any) => configMap).configMap.name} ${inSystem}`;
}

export const editProxyConfig = async () =>
  makeAnew(
    await proxyConfigMap(),
    ({ data }) => (data["config.conf"] = data["config.conf"].replace(/syncPeriod: 3\ds/, "syncPeriod: 99s")),
  );

/** The preview and `weft status` both say these things, and neither passes. */
export async function expectDrift(...words: (string | RegExp)[]) {
  const results = await Promise.all([pulumi("preview --expect-no-changes"), inLab(["weft", "status"])]);
  for (const { status, output } of results) {
    expect.soft(status, output).not.toBe(0);
    for (const each of words) expect.soft(output).toMatch(each);
  }
}

export async function expectAtRest() {
  await Promise.all([expectNoChanges(stack()), inLab(["weft", "status"]).then(succeeded)]);
  expect(await leftovers()).toEqual([]);
}

export async function expectTraffic() {
  expect(await brokenPaths(await names("nodes"), 40)).toEqual([]);
  await kubectl("wait pods --selector campaign=web --for delete --timeout 60s");
}
