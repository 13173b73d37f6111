import { beforeAll, expect, test } from "vitest";
import { joinControlPlane, kubeconfigFile, startControlPlane, stopControlPlane } from "../../lab/control-plane";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { controlPlane, controlPlaneNode, type LabNode } from "../../lab/topology";
import {
  coreOnly,
  devSettings,
  expectNoChanges,
  failed,
  fetchFrom,
  get,
  inLab,
  kubectl,
  leftovers,
  names,
  podIdentities,
  preview,
  startFrom,
  startWebPod,
  succeeded,
  thorough,
  up,
} from "../harness";
import { onEtcd, stack, w1, w2, w3, withCaInConfig } from "./stack";

const cp2 = controlPlaneNode(2);
const withEndpoint = (apiEndpoint?: string, localBalancer?: object) => ({
  ...stack,
  cluster: { ...devSettings.cluster, apiEndpoint, localBalancer },
});
const local = () => withEndpoint("local");
const serverOf = async (node: LabNode) =>
  (await on(node, "sed -n 's/ *server: https:..//p' /etc/kubernetes/kubelet.conf")).trim();
const kubeletStart = (node: LabNode) => on(node, "systemctl show kubelet --property ExecMainStartTimestampMonotonic");
const balancerOf = (node: LabNode) =>
  on(node, "cat /etc/kubernetes/manifests/weft-api-balancer.yaml 2>/dev/null; true");
const proxyFlags = async () =>
  (await get("daemonset kube-proxy --namespace kube-system")).spec.template.spec.containers[0].command.join(" ");
const useServer = (node: LabNode) =>
  kubectl(`config --kubeconfig ${kubeconfigFile} set clusters.kubernetes.server https://${node.address}:6443`);
const direct = `${controlPlane.address}:6443`;

export function apiEndpoint() {
  // The certificates are those that the group before leaves, which saves a rollout.
  beforeAll(async () => startFrom(coreOnly ? onEtcd : { ...onEtcd, etcd: await withCaInConfig() }, stack));

  test("combinations that cannot work are refused in preview", thorough, async () => {
    const output = failed(await preview(withEndpoint("local", { port: 7443, healthPort: 10256 })));
    expect(output).toContain("Nothing listens at 127.0.0.1:7443 on cp1, cp2");
    expect(output).toContain("kube-proxy has that port");
    expect(failed(await preview(withEndpoint("api.lab.invalid")))).toContain(
      `${direct}, ${cp2.address}:6443 does not name api.lab.invalid`,
    );
  });

  test("nothing is pointed at a balancer that does not answer", thorough, async () => {
    const output = failed(await up(withEndpoint("local", { managed: false })));
    expect(output).toContain("could not use the API at 127.0.0.1:6443: the API does not answer there");
    expect([await serverOf(w1), await proxyFlags()]).toEqual([direct, expect.not.stringContaining("127.0.0.1")]);
  });

  test(
    "a kubelet that does not come back gets its old config again, and the others are not touched",
    thorough,
    async () => {
      const fussy = "/etc/systemd/system/kubelet.service.d/fussy.conf";
      await on(w1, `mkdir -p $(dirname ${fussy}) && cat >${fussy} && systemctl daemon-reload`, {
        input: `[Service]\nExecStartPost=/bin/sh -c "grep -q ${direct} /etc/kubernetes/kubelet.conf || kill -STOP $MAINPID"\n`,
      });
      const output = failed(await up({ ...local(), rollout: {} }));
      expect(output).toMatch(/w1:\s+.*the kubelet has not come back, and has its old config again/);
      expect([await serverOf(w1), await balancerOf(w2), await proxyFlags()]).toEqual([
        direct,
        "",
        expect.not.stringContaining("127.0.0.1"),
      ]);
      await on(w1, `systemctl is-active kubelet && rm ${fussy} && systemctl daemon-reload`);
    },
  );

  test("reverting the stack removes the balancer that this left", thorough, async () => {
    expect(await balancerOf(w1)).not.toBe("");
    succeeded(await up(stack));
    expect([await serverOf(w1), await balancerOf(w1)]).toEqual([direct, ""]);
    await expectNoChanges(stack);
  });

  test("the workers' kubelets and kube-proxy move to a balancer over both control planes", async () => {
    succeeded(await up(local()));
    expect([await serverOf(w1), await serverOf(w2), await balancerOf(cp2)]).toEqual([
      "127.0.0.1:6443",
      "127.0.0.1:6443",
      "",
    ]);
    expect(await proxyFlags()).toContain("--master=https://127.0.0.1:6443");
    expect(await leftovers()).toEqual([]);
  });

  test("a worker stays Ready, and serves a new Service, while one control plane is stopped", thorough, async () => {
    await useServer(cp2);
    await stopControlPlane(controlPlane);
    const readyOf = async (name: string) =>
      (await get(`node ${name}`)).status.conditions.find(({ type }: any) => type === "Ready");
    const before = await readyOf("w1");
    // By then the cluster would have given up on a worker that had lost the API too.
    await waitUntil("cp1 to be down", async () => (await readyOf("cp1")).status === "Unknown", 150);
    expect(await readyOf("w1")).toMatchObject({ status: "True", lastTransitionTime: before.lastTransitionTime });

    await Promise.all([startWebPod("w1"), startWebPod("w2")]);
    await kubectl("label pod web-w2 web=w2");
    await kubectl("expose pod web-w2 --port 80");
    const url = `http://${(await get("service web-w2")).spec.clusterIP}/`;
    const answers = ["kubectl", "exec", "web-w1", "--", "timeout", "2", "wget", "-q", "-O", "-", url];
    await waitUntil("the new Service", async () => (await inLab(answers)).status === 0, 30);
    expect(await fetchFrom("w1", new URL(url).hostname)).toBe("w2");
    await expectNoChanges(local());
  });

  test(
    "a worker joins meanwhile through the other control plane, and is removed with its balancer",
    thorough,
    async () => {
      const withW3 = (state: string) => ({
        ...local(),
        hosts: { ...devSettings.hosts, w3: { address: w3.address, state } },
      });
      expect(succeeded(await up(withW3("present")))).toContain(`join: w3, over SSH as ops, to ${cp2.address}:6443`);
      expect(await serverOf(w3)).toBe("127.0.0.1:6443");
      await startControlPlane(controlPlane);
      await kubectl("wait node/cp1 --for condition=Ready --timeout 90s");
      succeeded(await up(withW3("removed")));
      expect(await balancerOf(w3)).toBe("");
    },
  );

  test(
    "a new control plane, and then a removed one, updates the balancers and restarts nothing else",
    thorough,
    async () => {
      const [started, pods] = [
        await kubeletStart(w1),
        (await podIdentities()).filter((pod) => /^kube-(proxy|flannel)/.test(pod)),
      ];
      await joinControlPlane(w3);
      succeeded(await up(local()));
      expect(await balancerOf(w1)).toContain(`${w3.address}:6443`);

      await stopControlPlane(w3);
      await kubectl("delete node w3");
      succeeded(await up(local()));
      expect(await balancerOf(w1)).not.toContain(w3.address);
      expect([await kubeletStart(w1), await podIdentities()]).toEqual([started, expect.arrayContaining(pods)]);
    },
  );

  test("an external endpoint takes everything off the balancers, and removes them", thorough, async () => {
    const external = withEndpoint(cp2.address);
    succeeded(await up(external));
    expect([await serverOf(w1), await balancerOf(w1), await balancerOf(w2)]).toEqual([`${cp2.address}:6443`, "", ""]);
    expect(await proxyFlags()).toContain(`--master=https://${cp2.address}:6443`);
    await expectNoChanges(external);
  });

  test("someone else's balancer is in the way of Weft's, and is used with managed: false", thorough, async () => {
    const config = `defaults\n mode tcp\n timeout connect 1s\n timeout client 1h\n timeout server 1h\nlisten api\n bind 127.0.0.1:6443\n server one ${direct}\n`;
    for (const node of [w1, w2]) {
      await on(node, "cat >/etc/theirs.cfg && systemd-run --unit theirs haproxy -db -f /etc/theirs.cfg", {
        input: config,
      });
    }
    expect(failed(await up(local()))).toContain("something else listens on port 6443");

    const theirs = withEndpoint("local", { managed: false });
    succeeded(await up(theirs));
    expect([await serverOf(w2), await names("pods --all-namespaces --selector k8s-app=weft-api-balancer")]).toEqual([
      "127.0.0.1:6443",
      [],
    ]);
    await expectNoChanges(theirs);
  });
}
