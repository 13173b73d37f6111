// What the scenarios of Calico and Canal ask of the lab.
import { expect } from "vitest";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { controlPlane, type LabNode, worker } from "../../lab/topology";
import { fetchFrom, get, inLab, kubectl, names, startWebPod } from "../harness";

export const [cp1, w1, w2] = [controlPlane, worker(1), worker(2)];
export const endpoints = [`https://${cp1.address}:2379`];
export const pki = "/etc/kubernetes/pki";
export const etcdFiles = {
  ca: `${pki}/etcd/ca.crt`,
  cert: `${pki}/apiserver-etcd-client.crt`,
  key: `${pki}/apiserver-etcd-client.key`,
};

export const etcdctl = (words: string) =>
  on(
    cp1,
    `etcdctl --endpoints ${endpoints[0]} --cacert ${etcdFiles.ca} --cert ${etcdFiles.cert} --key ${etcdFiles.key} ${words}`,
  );

export const onEach = (nodes: LabNode[], script: string) =>
  Promise.all(nodes.map(async (node) => (await on(node, script)).trim()));

export const inSystem = "--namespace kube-system";

export async function imagesOf(app: string): Promise<string[]> {
  const { items } = await get(`pods ${inSystem} --selector k8s-app=${app}`);
  return items
    .filter(({ metadata }: any) => !metadata.deletionTimestamp)
    .map(({ spec }: any) => spec.containers.at(-1).image);
}

/** The requests of Calico's programs that the API has refused for lack of RBAC. */
export async function deniedRequests() {
  const pods = (await names(`pods ${inSystem}`)).filter((name) => /^(calico|canal)/.test(name));
  const logs = await Promise.all(
    pods.map((pod) => inLab(["kubectl", "logs", pod, "--all-containers", ...inSystem.split(" ")])),
  );
  expect(logs.filter(({ status }) => status === 0).length).toBeGreaterThan(1);
  return [...new Set(logs.flatMap(({ output }) => output.match(/User \S+ cannot .*? API group \S+/g) ?? []))];
}

/** Between pods on w1 and w2: a policy shuts one out, and a label lets it in again. */
export async function expectPolicyEnforced() {
  const [, [address = ""] = []] = await Promise.all(["w1", "w2"].map(startWebPod));
  const answers = async () =>
    (await inLab(["kubectl", "exec", "web-w1", "--", "timeout", "2", "wget", "-qO-", `http://${address}/`])).status ===
    0;
  expect(await fetchFrom("w1", address)).toBe("w2");
  await kubectl("create --filename -", {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "friends-only" },
    spec: { podSelector: {}, ingress: [{ from: [{ podSelector: { matchLabels: { friend: "yes" } } }] }] },
  });
  await waitUntil("the policy to block", async () => !(await answers()), 30);
  await kubectl("label pod web-w1 friend=yes");
  await waitUntil("the policy to admit", answers, 30);
  await kubectl("delete networkpolicy/friends-only pod/web-w1 pod/web-w2 --now");
}
