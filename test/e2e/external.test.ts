// `plugin: external`, with a Flannel that kubectl applies and that none of Weft's builders has made.
import { expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { on, reboot } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { controlPlane, worker } from "../lab/topology";
import {
  devSettings,
  expectNoChanges,
  failed,
  fetchFrom,
  get,
  kubectl,
  leftovers,
  names,
  outputs,
  preview,
  startWebPod,
  succeeded,
  taintsOf,
  thorough,
  up,
  useLab,
} from "./harness";

useLab();

const [w1, w2] = [worker(1), worker(2)];
const stack = { network: { plugin: "external" }, etcd: { endpoints: [controlPlane.address] } };
const none = { ...stack, kubeProxy: { mode: "none" }, rollout: { gate: "readiness" } };
const inFlannel = "--namespace kube-flannel";

async function applyFlannel() {
  const network = { Network: "10.244.0.0/16", Backend: { Type: "vxlan" } };
  const cni = {
    name: "cbr0",
    cniVersion: "0.3.1",
    plugins: [{ type: "flannel", delegate: { hairpinMode: true, isDefaultGateway: true } }],
  };
  await kubectl("create namespace kube-flannel");
  await kubectl("create clusterrole flannel --verb get,list,watch,patch --resource pods,nodes,nodes/status");
  await kubectl("create clusterrolebinding flannel --clusterrole flannel --serviceaccount kube-flannel:default");
  await kubectl(
    `create configmap flannel ${inFlannel} --from-literal net-conf.json=${JSON.stringify(network)} --from-literal cni=${JSON.stringify(cni)}`,
  );
  const folders = { bin: "/opt/cni/bin", conf: "/etc/cni/net.d", run: "/run/flannel" };
  const volumeMounts = Object.entries({ ...folders, config: "/etc/kube-flannel" }).map(([name, mountPath]) => ({
    name,
    mountPath,
  }));
  const install = "cp /flannel /opt/cni/bin && cp /etc/kube-flannel/cni /etc/cni/net.d/10-flannel.conflist";
  const labels = { app: "flannel" };
  const pod = {
    hostNetwork: true,
    tolerations: [{ operator: "Exists" }],
    initContainers: [{ name: "install", image: imageNames.flannelCni, command: ["sh", "-c", install], volumeMounts }],
    containers: [
      {
        name: "flanneld",
        image: imageNames.flannel,
        args: ["--kube-subnet-mgr", "--ip-masq"],
        env: ["name", "namespace"].map((field) => ({
          name: `POD_${field.toUpperCase()}`,
          valueFrom: { fieldRef: { fieldPath: `metadata.${field}` } },
        })),
        securityContext: { privileged: true },
        volumeMounts,
      },
    ],
    volumes: [
      ...Object.entries(folders).map(([name, path]) => ({ name, hostPath: { path } })),
      { name: "config", configMap: { name: "flannel" } },
    ],
  };
  await kubectl(`apply ${inFlannel} --filename -`, {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name: "kube-flannel-ds" },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  });
}

async function flannelAsWritten() {
  const { metadata, spec } = await get(`daemonset kube-flannel-ds ${inFlannel}`);
  return [metadata.generation, metadata.labels, metadata.annotations, spec];
}

test("before the plugin is there a worker joins, stays tainted, and the run fails", thorough, async () => {
  const output = failed(
    await up({
      ...stack,
      hosts: { w2: devSettings.hosts.w2, cp1: devSettings.hosts.cp1 },
      rollout: { nodeTimeout: "20s" },
    }),
  );
  expect(output).toContain("The cluster has no pod network yet");
  expect(output).toMatch(/the node is not Ready: .*cni plugin not initialized/);
  expect(await taintsOf("w2")).toContain("weft/unverified");
});

test(
  "Weft joins the workers, gives them certificates, adopts kube-proxy and probes, and leaves the plugin alone",
  thorough,
  async () => {
    await applyFlannel();
    const before = await flannelAsWritten();
    expect(succeeded(await up(stack))).toContain("traffic flows on cp1, w1, w2");
    expect([await flannelAsWritten(), await taintsOf("w1"), await leftovers()]).toEqual([before, [], []]);
    const health = `cd /var/lib/weft/etcd/current; curl --silent --cacert ca.crt --cert client.crt --key client.key https://${controlPlane.address}:2379/health`;
    expect(JSON.parse(await on(w1, health))).toMatchObject({ health: "true" });
    expect(await outputs()).toMatchObject({ network: { plugin: "external" }, kubeProxy: { managed: true } });
    await expectNoChanges(stack);
  },
);

test("a change to kube-proxy is gated on traffic through it", thorough, async () => {
  const output = succeeded(await up({ ...stack, kubeProxy: { extraArgs: { v: "3" } } }));
  expect(output).toMatch(/w1: traffic flows[^]*cp1: traffic flows \(3 of 3\)/);
});

test("removing kube-proxy is refused while the plugin reaches the API through its Service", thorough, async () => {
  expect(failed(await up(none))).toMatch(
    /kube-flannel\/kube-flannel-ds reaches the API through its Service.*next reboot/,
  );
  expect(await names("daemonsets --namespace kube-system")).toEqual(["kube-proxy"]);
});

test("with the API's own address it is removed, and the network outlasts a reboot", thorough, async () => {
  await kubectl(
    `create configmap api ${inFlannel} --from-literal KUBERNETES_SERVICE_HOST=${controlPlane.address} --from-literal KUBERNETES_SERVICE_PORT=6443`,
  );
  await kubectl(`set env daemonset/kube-flannel-ds ${inFlannel} --from configmap/api`);
  await kubectl(`rollout status daemonset/kube-flannel-ds ${inFlannel}`);
  expect(succeeded(await preview(none))).toContain(`reaches the API without it, at ${controlPlane.address}`);
  succeeded(await up(none));
  expect(await names("daemonsets --namespace kube-system")).toEqual([]);
  await expectNoChanges(none);

  // The lab keeps a node's network namespace through a reboot.
  await on(w2, "ip link delete flannel.1");
  await reboot(w2);
  await waitUntil("flanneld", async () => (await on(w2, "ip route")).includes("flannel.1"));
  const [, [onW2]] = await Promise.all([startWebPod("w1"), startWebPod("w2")]);
  await waitUntil("the tunnel", async () => (await fetchFrom("w1", onW2!).catch(() => "")) === "w2");
});

test("without kube-proxy in the stack, a node that has not passed is still probed, once", thorough, async () => {
  await on(controlPlane, "kubeadm init phase addon kube-proxy --config /etc/kubeadm.yaml");
  const alone = { ...stack, kubeProxy: undefined };
  await kubectl("annotate node w1 weft/probed-external-");
  expect(succeeded(await up(alone))).toMatch(/traffic flows on w1$/m);
  await expectNoChanges(alone);
});
