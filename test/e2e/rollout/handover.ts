import { beforeAll, describe, expect, test } from "vitest";
import { imageNames } from "../../lab/build/images";
import { on, reboot } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import {
  devSettings,
  expectNoChanges,
  failed,
  get,
  kubectl,
  leftovers,
  names,
  outputs,
  startFrom,
  succeeded,
  thorough,
  up,
} from "../harness";
import { allAtOnce, changed, cp1, images, keep, nodes, onAll, stack, startWith, uids, w1, w2, w3 } from "./agents";
import { kubeconfigOf, runProxyAsUnit, unitOn } from "./old-services";

const withoutProxy = () => changed({ kubeProxy: { mode: "none" }, rollout: { gate: "readiness" } });

async function labelled(label: string) {
  return Object.fromEntries(
    (await get("nodes")).items.map(({ metadata }: any) => [metadata.name, metadata.labels[label]]),
  );
}

export function removalAndHandover() {
  beforeAll(() => startWith({ mode: "iptables", extraArgs: { v: 2 } }, { mtu: 1400 }));
  // Without kube-proxy, Flannel needs the API server's own address.
  beforeAll(() =>
    kubectl(
      `create configmap kubernetes-services-endpoint --namespace kube-flannel --from-literal KUBERNETES_SERVICE_HOST=${cp1.address} --from-literal KUBERNETES_SERVICE_PORT=6443`,
    ),
  );

  describe("mode none", thorough, () => {
    test("is rolled back while nothing else serves Services", async () => {
      const output = failed(await up(changed({ kubeProxy: { mode: "none" } })));
      expect(output).toMatch(
        /w1:\s+a pod cannot reach a new Service[^]*Restored the earlier kube-proxy on w1: traffic flows/,
      );
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.kubeProxy));
      expect([await labelled("weft/removed-kube-proxy"), await leftovers()]).toEqual([onAll(undefined), []]);
    });

    test("removes the DaemonSet and its rules", async () => {
      await on(w1, "iptables --table nat --new-chain BYSTANDER");
      succeeded(await up(withoutProxy()));
      expect(await names("daemonsets --namespace kube-system")).toEqual([]);
      for (const node of nodes) expect(await on(node, "iptables-save")).not.toMatch(/KUBE-(SERVICES|SVC|SEP)/);
      expect(await on(w1, "iptables-save")).toMatch(/:BYSTANDER[^]*:FLANNEL-POSTRTG/);
      expect([await labelled("weft/removed-kube-proxy"), await leftovers()]).toEqual([onAll(undefined), []]);
      expect((await outputs()).kubeProxy).toEqual({ managed: true, mode: "none" });
    });
  });

  describe("kube-proxy as a systemd unit on the workers", () => {
    const handover = { unit: "kube-proxy", label: "kismatic/kube-proxy" };

    beforeAll(async () => {
      await startFrom(withoutProxy());
      // Such a cluster has had no DaemonSet, so the template is Weft's own. The connection table belongs to the machine.
      await kubectl("delete configmap weft-adopted-kube-proxy --namespace kube-system");
      stack.kubeProxy = { config: { conntrack: { maxPerCore: 0 } } };
      await runProxyAsUnit([w1, w2]);
    });

    test("is handed back if the image is bad", thorough, async () => {
      const output = failed(await up(changed({ kubeProxy: { handover, image: imageNames.brokenKubeProxy } })));
      expect(output).toMatch(
        /w1: handing over from kube-proxy.service[^]*Restored kube-proxy.service on w1: traffic flows/,
      );
      expect([await unitOn(w1), await unitOn(w2)]).toEqual(["enabled active", "enabled active"]);
      expect(await names("daemonsets --namespace kube-system")).toEqual([]);
      expect([await labelled(handover.label), await leftovers()]).toEqual([onAll(undefined), []]);
    });

    test("never runs beside the DaemonSet, not even after a reboot in the middle", thorough, async () => {
      succeeded(await up(changed({ kubeProxy: { handover }, rollout: { stopAfterWave: 1 } })));
      expect(await labelled(handover.label)).toEqual({ cp1: "false", w1: "true", w2: "false" });
      // Another unit wants the old one, as is common.
      await on(w1, "systemctl add-wants kubelet.service kube-proxy.service");
      await Promise.all([reboot(w1), reboot(w2)]);
      const proxies = (node: typeof w1) => on(node, "pgrep --list-full --exact kube-proxy || true");
      await waitUntil("the pod", async () => (await proxies(w1)).includes("--config"));
      expect(await proxies(w1)).toMatch(/^.*--config.*\n$/);
      expect(await proxies(w2)).toMatch(/^.*--kubeconfig.*\n$/);
      await on(w1, "systemctl disable kube-proxy");
      for (const node of [w1, w2]) {
        await waitUntil("Flannel", async () => (await on(node, "ls /run/flannel || true")).includes("subnet.env"));
      }
    });

    test("is handed over, also where it never ran", async () => {
      keep({ kubeProxy: { handover } });
      succeeded(await up(stack));
      expect([await unitOn(w1), await unitOn(w2)]).toEqual(["disabled inactive", "disabled inactive"]);
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.kubeProxy));
      expect([await labelled(handover.label), await leftovers()]).toEqual([onAll("true"), []]);
      await expectNoChanges(stack);
    });

    test("a node that joins afterwards needs no label", thorough, async () => {
      stack.hosts = { ...devSettings.hosts, w3: { address: w3.address } };
      succeeded(await up(stack));
      expect(await images("kube-proxy")).toEqual({ ...onAll(imageNames.kubeProxy), w3: imageNames.kubeProxy });
      expect([await labelled(handover.label), await leftovers()]).toEqual([{ ...onAll("true"), w3: undefined }, []]);
      await expectNoChanges(stack);
    });

    test("then flanneld as a static pod is handed over too", thorough, async () => {
      const all = [...nodes, w3];
      const manifest = "/etc/kubernetes/manifests/overlay.yaml";
      const folders = ["/etc/kubernetes", "/run"];
      const flags = [
        "--kube-subnet-mgr",
        "--ip-masq",
        "--kubeconfig-file=/etc/kubernetes/flannel.conf",
        "--net-config-path=/etc/kubernetes/flannel.json",
      ];
      const container = {
        name: "flanneld",
        image: imageNames.flannel,
        args: flags,
        env: [{ name: "NODE_NAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }],
        securityContext: { privileged: true },
        volumeMounts: folders.map((mountPath, index) => ({ name: `host-${index}`, mountPath })),
      };
      const spec = {
        hostNetwork: true,
        containers: [container],
        volumes: folders.map((path, index) => ({ name: `host-${index}`, hostPath: { path } })),
      };
      const kubeconfig = await kubeconfigOf("kube-flannel", "flannel");
      // As if Weft had never run it.
      await kubectl("delete daemonset kube-flannel-ds --namespace kube-flannel");
      await kubectl("delete configmap weft-installed-flannel --namespace kube-system");
      for (const node of all) {
        await on(node, "cat >/etc/kubernetes/flannel.conf", { input: kubeconfig });
        await on(node, "cat >/etc/kubernetes/flannel.json", {
          input: JSON.stringify({ Network: "10.244.0.0/16", Backend: { Type: "vxlan" } }),
        });
        await on(node, `mkdir -p /etc/kubernetes/manifests && cat >${manifest}`, {
          input: JSON.stringify({
            apiVersion: "v1",
            kind: "Pod",
            metadata: { name: "old-flannel", labels: { old: "flannel" } },
            spec,
          }),
        });
      }
      const running = () => names("pods --selector old=flannel --field-selector status.phase=Running");
      await waitUntil("the static pods", async () => (await running()).length === all.length);

      succeeded(await up(changed({ network: { handover: { staticPod: "overlay" } }, rollout: allAtOnce })));
      expect([await running(), Object.keys(await uids("flannel")).sort()]).toEqual([[], ["cp1", "w1", "w2", "w3"]]);
      expect(await on(w1, `ls /var/lib/weft/handover/*.yaml ${manifest} 2>/dev/null || true`)).toBe(
        "/var/lib/weft/handover/overlay.yaml\n",
      );
      expect(await leftovers()).toEqual([]);
    });
  });
}
