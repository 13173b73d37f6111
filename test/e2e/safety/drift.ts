import { expect, test } from "vitest";
import { failed, get, inLab, kubectl, names, preview, succeeded, thorough, up } from "../harness";
import { byNode, countingUnavailable, uids } from "../rollout/agents";
import {
  editProxyConfig,
  expectAtRest,
  expectDrift,
  expectTraffic,
  flannel,
  inSystem,
  makeAnew,
  patch,
  proxyConfigMap,
  proxyWith,
  current,
  stack,
} from "./stack";

const allPods = async () => [await uids("kube-proxy"), await uids("flannel")];
const restarted = (before: Record<string, string>, after: Record<string, string>) =>
  Object.keys(after)
    .filter((node) => after[node] !== before[node])
    .sort();

export function drift() {
  test("RBAC that was widened or deleted shows with its fields, and is put back with no restart", async () => {
    const rbac = "clusterrole/flannel clusterrolebinding/flannel clusterrolebinding/kubeadm:node-proxier";
    const read = async () =>
      (await get(rbac)).items.map(({ rules, subjects, roleRef }: any) => ({ rules, subjects, roleRef }));
    const before = [await read(), await allPods()];
    await patch("clusterrole flannel", [
      { op: "add", path: "/rules/-", value: { apiGroups: [""], resources: ["secrets"], verbs: ["get"] } },
    ]);
    await patch("clusterrolebinding flannel", [
      { op: "add", path: "/subjects/-", value: { kind: "ServiceAccount", namespace: "default", name: "default" } },
    ]);
    await kubectl("delete clusterrolebinding kubeadm:node-proxier");
    await expectDrift(
      /ClusterRole flannel has been changed \(rules\[\d\]: wanted nothing, found .*secrets/,
      /ClusterRoleBinding flannel has been changed \(subjects\[default\]: wanted nothing/,
      "ClusterRoleBinding kubeadm:node-proxier has been deleted",
    );
    succeeded(await up(stack()));
    expect([await read(), await allPods()]).toEqual(before);
    await expectAtRest();
  });

  test(
    "someone else's new binding is reported and stays, and is not made again once it is deleted",
    thorough,
    async () => {
      await kubectl("create clusterrolebinding extra --clusterrole view --serviceaccount kube-flannel:flannel");
      await expectDrift("ClusterRoleBinding extra now applies, and grants view");
      succeeded(await up(stack()));
      await kubectl("delete clusterrolebinding extra");
      succeeded(await up(stack()));
      expect(await names("clusterrolebindings")).not.toContain("extra");
      await expectAtRest();
    },
  );

  test("others' labels and annotations, and a pull secret of an account, are no drift", thorough, async () => {
    await kubectl(`label ${flannel} team=network`);
    await kubectl("annotate clusterrole flannel note=mine");
    await patch("serviceaccount flannel --namespace kube-flannel", [
      { op: "add", path: "/imagePullSecrets", value: [{ name: "mine" }] },
    ]);
    await expectAtRest();
  });

  test("a replaced ConfigMap is put back, and only the pod that read it restarts", async () => {
    await editProxyConfig();
    await kubectl(`delete pods ${inSystem} --selector k8s-app=kube-proxy --field-selector spec.nodeName=w2`);
    await kubectl(`wait daemonset/kube-proxy ${inSystem} --for jsonpath={.status.numberReady}=3`);
    const before = await uids("kube-proxy");
    await expectDrift(/config.conf, line \d+: wanted "syncPeriod: 31s", found "syncPeriod: 99s"/);
    expect(succeeded(await up(stack()))).toContain("w2: traffic flows");
    expect(JSON.stringify((await get(await proxyConfigMap())).data)).not.toContain("99s");
    expect(restarted(before, await uids("kube-proxy"))).toEqual(["w2"]);
    await expectAtRest();
  });

  test("a DaemonSet that was made anew keeps its refusals, its gate and its rollback", async () => {
    await makeAnew(flannel);
    expect(failed(await preview(stack({ network: { plugin: "flannel", backend: "host-gw" } })))).toContain(
      "would split the network",
    );
    const before = await uids("flannel");
    const output = failed(await up(stack({ network: { plugin: "flannel", interface: "lo" } })));
    expect(output).toMatch(/Restored the earlier flannel.* on w1: traffic flows/);
    expect(restarted(before, await uids("flannel"))).toEqual(["w1"]);
    succeeded(await up(stack()));
    await expectAtRest();
  });

  test("a DaemonSet that was deleted comes back as it ran, and a change to it is still gated", thorough, async () => {
    await kubectl("delete namespace kube-flannel");
    await expectDrift(/flannel: .*DaemonSet.* (has been deleted|is gone)/);
    expect(failed(await preview(stack({ network: { plugin: "flannel", backend: "host-gw" } })))).toContain(
      "would split the network",
    );
    const output = failed(await up(stack({ network: { plugin: "flannel", interface: "lo" } })));
    expect(output).toMatch(/Restored the earlier flannel.* on w1: traffic flows/);
    succeeded(await up(stack()));
    await expectAtRest();
    await expectTraffic();
  });

  test("a deleted account comes back, and its pods get new tokens one node at a time", thorough, async () => {
    const before = await uids("kube-proxy");
    await kubectl(`delete serviceaccount kube-proxy ${inSystem}`);
    await expectDrift("ServiceAccount kube-system/kube-proxy has been deleted");
    const [result, most] = await countingUnavailable("kube-proxy", () => up(stack()));
    succeeded(result);
    expect([restarted(before, await uids("kube-proxy")), most]).toEqual([["cp1", "w1", "w2"], 1]);
    await expectAtRest();
    await expectTraffic();
  });

  test("a rollout whose journal is lost still reaches the other nodes, through the gate", thorough, async () => {
    current.kubeProxy = proxyWith("32s");
    succeeded(await up(stack({ rollout: { stopAfterWave: 1 } })));
    await kubectl(`delete configmap weft-rollout-kube-proxy ${inSystem}`);
    expect((await inLab(["weft", "status"])).output).toMatch(/\(behind\).*cp1, w2/);
    const before = await uids("kube-proxy");
    expect(succeeded(await up(stack()))).toContain("the journal of its rollout is lost");
    expect(restarted(before, await uids("kube-proxy"))).toEqual(["cp1", "w2"]);
    expect(
      new Set(Object.values(await byNode("kube-proxy", (pod) => pod.metadata.labels["controller-revision-hash"]))).size,
    ).toBe(1);
    await expectAtRest();
  });
}
