import { describe, expect, test } from "vitest";
import { host, join, reset, resets } from "../../support/joining";
import type { Machine } from "../../support/machine";

function hostWith(files: Record<string, string>) {
  const machine = host();
  for (const [name, text] of Object.entries(files)) machine.file(name, text);
  return machine;
}

function undo(machine: Machine) {
  machine.kubeadm(resets);
  expect(reset(machine).status).toBe(0);
}

test.each<[object, string[]]>([
  [{}, ["kubelet", "containerd"]],
  [{ criSocket: "/run/crio/crio.sock" }, ["kubelet"]],
])("with %j, enables the kubelet and the runtime that it uses", (settings, units) => {
  const machine = hostWith({
    "systemd/active": "containerd.service\ndocker.service\n",
    "systemd/kubelet.service": "disabled",
    "systemd/containerd.service": "enabled-runtime",
    "systemd/crio.service": "disabled",
    "systemd/docker.service": "disabled",
  });
  expect(join(machine, settings).status).toBe(0);
  expect(machine.calls(/^systemctl/)).toEqual(units.map((unit) => `systemctl enable --quiet ${unit}.service`));
});

test("keeps the sysctls that are on, and turns none on, until the reset", () => {
  const machine = hostWith({
    "proc/sys/net/ipv4/ip_forward": "1\n",
    "proc/sys/net/ipv6/conf/all/forwarding": "0\n",
    "proc/sys/net/bridge/bridge-nf-call-iptables": "1\n",
    "proc/sys/kernel/panic": "10\n",
  });
  expect(join(machine).status).toBe(0);
  expect(machine.box.read("etc/sysctl.d/zz-weft.conf")).toBe(
    "net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\nkernel.panic=10\n",
  );
  undo(machine);
  expect(machine.has("etc/sysctl.d/zz-weft.conf")).toBe(false);
});

describe("swap that the next boot would turn on", () => {
  const fstab = { "etc/fstab": "/dev/sda1 / ext4 defaults 0 1\n/swapfile none swap sw 0 0\n" };
  const tolerant = { "var/lib/kubelet/config.yaml": "failSwapOn: false\n" };

  test.each<[string, Record<string, string>, boolean]>([
    ["is in fstab", fstab, true],
    ["is a unit", { "systemd/swaps": "Wants=dev-zram0.swap" }, true],
    ["is commented out or noauto", { "etc/fstab": "#/a none swap sw 0 0\n/b none swap noauto 0 0\n" }, false],
    ["is masked already", { ...fstab, "systemd/swap.target": "masked" }, false],
    ["the kubelet's config allows", { ...fstab, ...tolerant }, false],
    ["a flag allows", { ...fstab, "etc/default/kubelet": "KUBELET_EXTRA_ARGS=--fail-swap-on=false" }, false],
    ["a flag forbids", { ...fstab, ...tolerant, "etc/default/kubelet": "A=--fail-swap-on=true" }, true],
  ])("and that %s", (_, files, isMasked) => {
    const machine = hostWith(files);
    expect(/^warning: .*swap.target is now masked/m.test(join(machine).stdout)).toBe(isMasked);
    undo(machine);
    expect(machine.calls(/swap/)).toEqual(
      isMasked ? ["systemctl mask --quiet swap.target", "systemctl unmask --quiet swap.target"] : [],
    );
  });
});

test("keeps a NetworkManager that runs off the plugin's devices, until the reset", () => {
  const file = "etc/NetworkManager/conf.d/weft.conf";
  const machine = hostWith({ "systemd/active": "NetworkManager.service" });
  expect(join(machine).status).toBe(0);
  expect(machine.box.read(file)).toMatch(
    /^\[device-weft\]\nmatch-device=\S*,interface-name:flannel\.1\S*\nmanaged=0\n$/,
  );
  expect(machine.calls(/^systemctl/)).toEqual(["systemctl reload NetworkManager.service"]);
  undo(machine);
  expect(machine.has(file)).toBe(false);
});

test.each([
  [{ "systemd/active": "firewalld.service" }, "firewalld runs"],
  [{ "systemd/firewalld.service": "enabled" }, "firewalld is stopped, and starts at the next boot"],
  [{ "systemd/firewalld.service": "disabled" }, undefined],
])("with %j, warns: %s", (files, words) => {
  expect(/^warning: ([^.]*)/m.exec(join(hostWith(files)).stdout)?.[1]).toBe(words);
});
