import { expect, test } from "vitest";
import { reset, resets } from "../../support/joining";
import { Machine, ourCa, theirCa } from "../../support/machine";

function joined(kubeadm = resets) {
  const machine = new Machine();
  machine.kubeadm(kubeadm);
  machine.kubeletConf(ourCa, "w1");
  machine.box.write("etc/kubernetes/pki/ca.crt", ourCa);
  machine.box.write("etc/kubernetes/manifests/nginx-proxy.yml");
  return machine;
}

test("removes the join's and the plugin's files, and nobody else's", () => {
  const machine = joined();
  const own = [
    "etc/cni/net.d/10-flannel.conflist",
    "opt/cni/bin/flannel",
    "var/lib/cni/networks/cbr0/10.244.2.5",
    "var/lib/weft/etcd/1/client.key",
    "etc/modules-load.d/weft-x.conf",
    "etc/kubernetes/manifests/weft-api-balancer.yaml",
  ];
  const others = [
    "etc/cni/net.d/87-podman.conflist",
    "opt/cni/bin/bridge",
    "var/lib/cni/networks/podman/10.88.0.2",
    "var/lib/weft/handover/kube-proxy.yaml",
    "etc/kubernetes/pki/etcd/peer.key",
  ];
  for (const file of [...own, ...others]) machine.box.write(file);
  expect(reset(machine)).toMatchObject({ status: 0, stderr: "" });
  expect([...own, ...others].filter((file) => machine.has(file))).toEqual(others);
  expect(machine.files).toEqual(["manifests", "manifests/nginx-proxy.yml", "pki", "pki/etcd", "pki/etcd/peer.key"]);
});

test("removes the plugin's chains and the jumps to them, and no other rule", () => {
  const machine = joined();
  const saved = `*nat
:POSTROUTING ACCEPT [0:0]
:DOCKER - [0:0]
:FLANNEL-POSTRTG - [0:0]
-A POSTROUTING -m comment --comment "flanneld masq" -j FLANNEL-POSTRTG
-A POSTROUTING -m comment --comment "not -j FLANNEL-POSTRTG" -j DOCKER
-A FLANNEL-POSTRTG -j MASQUERADE
COMMIT
*filter
:MY-FLANNEL-RULES - [0:0]
COMMIT`;
  machine.box.program("iptables-legacy-save", `cat ${machine.box.write("saved", saved)}`);
  machine.box.program("iptables-legacy-restore", `cat >${machine.box.path("restored")}`);
  expect(reset(machine).status).toBe(0);
  expect(machine.box.read("restored")).toBe(
    '*nat\n-F FLANNEL-POSTRTG\n-D POSTROUTING -m comment --comment "flanneld masq" -j FLANNEL-POSTRTG\n-X FLANNEL-POSTRTG\nCOMMIT\n',
  );
});

test("a reset that was killed loses no static pod, and the next one finishes it", () => {
  const machine = joined(`${resets}; kill -KILL $(ps -o ppid= -p $PPID)`);
  machine.box.write("opt/cni/bin/flannel");
  expect(reset(machine).status).not.toBe(0);
  machine.kubeadm(resets);
  expect(reset(machine).status).toBe(0);
  expect([machine.files, machine.has("opt/cni/bin/flannel")]).toEqual([
    ["manifests", "manifests/nginx-proxy.yml", "pki"],
    false,
  ]);
});

test.each<[string, (machine: Machine) => unknown, string]>([
  ["is in another cluster", (machine) => machine.kubeletConf(theirCa, "w1"), "belongs to another cluster"],
  ["is another node", (machine) => machine.kubeletConf(ourCa, "w2"), "under another name"],
  ["is blank while the Node's kubelet runs elsewhere", () => undefined, "not the machine"],
])("a machine that %s is left as it is", (_, prepare, words) => {
  const machine = new Machine();
  machine.kubeadm(resets);
  prepare(machine);
  expect(reset(machine)).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
  expect(machine.calls()).toEqual([]);
});

test("a blank machine is cleared only if it is the one that the Node names", () => {
  const machine = new Machine();
  machine.kubeadm(resets);
  machine.box.write("opt/cni/bin/flannel");
  machine.box.write("etc/machine-id", "rebuilt\n");
  expect([reset(machine, { health: "down" }).status, machine.has("opt/cni/bin/flannel")]).toEqual([0, true]);
  expect([reset(machine, { machineId: "rebuilt" }).status, machine.has("opt/cni/bin/flannel")]).toEqual([0, false]);
});
