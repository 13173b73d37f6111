import { describe, expect, test } from "vitest";
import { on, reboot } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { versions } from "../lab/versions";
import { changes } from "./calico/changes";
import { deniedRequests, endpoints, expectPolicyEnforced, w1, w2 } from "./calico/cluster";
import { cutoverOnEtcd, cutoverOnKubernetes } from "./calico/cutover";
import { gate } from "./calico/gate";
import { hasCalico } from "./calico/images";
import { onEtcd } from "./calico/on-etcd";
import { expectNoChanges, kubectl, leftovers, startWebPod, succeeded, up, useLab } from "./harness";

function installs(stack: Record<string, unknown>) {
  test("passes the probe and enforces a NetworkPolicy, with its own RBAC", async () => {
    expect(succeeded(await up(stack))).toContain("traffic flows on cp1, w1, w2");
    await expectPolicyEnforced();
    expect([await deniedRequests(), await leftovers()]).toEqual([[], []]);
    await expectNoChanges(stack);
  });
}

function reboots(mtu: number) {
  test("a node that reboots comes back by itself, and gives pods the tunnel's MTU", async () => {
    await reboot(w2);
    const report = () => on(w2, "curl --silent --include localhost:9099/readiness || true");
    await waitUntil("Felix", async () => (await report()).includes("200 OK"));
    await expectPolicyEnforced();
    await startWebPod("w2");
    expect(await kubectl("exec web-w2 -- cat /sys/class/net/eth0/mtu")).toBe(`${mtu}\n`);
  });
}

describe("with real Calico in $WEFT_LAB_IMAGES", { skip: !hasCalico(versions.olderCalico, versions.calico) }, () => {
  const [version, etcd] = [versions.calico, { endpoints }];

  describe("Calico on the Kubernetes datastore", () => {
    useLab();
    installs({ network: { plugin: "calico", version: versions.olderCalico } });
    changes();
  });

  describe("Calico on etcd", () => {
    const stack = { network: { plugin: "calico", version, datastore: "etcd" }, etcd };
    useLab();
    installs(stack);
    onEtcd(stack);
  });

  describe("Calico with dual-stack, beside kube-proxy's nftables mode", () => {
    useLab("--dual-stack");
    const hosts = Object.fromEntries(
      [w1, w2].map(({ name, address, address6 }) => [name, { address, nodeIp: [address, address6] }]),
    );
    installs({ network: { plugin: "calico", version, mtu: 1400 }, kubeProxy: { mode: "nftables" }, hosts });
  });

  describe("Canal on the Kubernetes datastore", () => {
    useLab();
    installs({ network: { plugin: "canal", version } });
  });

  describe("Canal on etcd", () => {
    useLab();
    installs({ network: { plugin: "canal", version, datastore: "etcd" }, etcd: { ...etcd, prefix: "/lab/network" } });
    reboots(1450);
  });

  describe("a systemd Calico with etcd", () => {
    useLab();
    cutoverOnEtcd();
  });

  describe("a systemd Calico with the Kubernetes datastore", () => {
    useLab();
    cutoverOnKubernetes();
  });
});

describe("the gate, with the newest Calico in $WEFT_LAB_IMAGES", { skip: !hasCalico(versions.calico) }, () => {
  useLab();
  gate();
});

describe("with the oldest Calico in $WEFT_LAB_IMAGES", { skip: !hasCalico(versions.oldestCalico) }, () => {
  describe.each([
    { plugin: "calico", typha: { replicas: 1 } },
    { plugin: "calico", datastore: "etcd", encapsulation: "none" },
    { plugin: "canal" },
  ])("on the oldest Kubernetes, %j", (network) => {
    useLab("--kubernetes", versions.olderKubernetes);
    installs({ network: { ...network, version: versions.oldestCalico }, etcd: network.datastore && { endpoints } });
  });
});
