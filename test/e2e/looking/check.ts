import { spawn } from "node:child_process";
import { once } from "node:events";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { on } from "../../lab/machine";
import { inNamespace } from "../../lab/network";
import { run, waitUntil } from "../../lab/process";
import { besideNodes, labEnvironment } from "../../lab/toolchain";
import { gateway } from "../../lab/topology";
import { failed, get, kubectl, leftovers, names, startFrom, succeeded, up } from "../harness";
import { cp1, w2 } from "../rollout/agents";
import { codes, weft } from "./weft";

const onSwitch = (command: string) => run(inNamespace(gateway, command.split(" ")));

/** Makes a fault, expects exactly one cause for it, fixes it, and expects health again. */
async function expectCause(cause: RegExp, stage: () => Promise<unknown>, fix: () => Promise<unknown>) {
  let output: string;
  try {
    await stage();
    output = await weft("faulty", "check --timeout 4s");
  } finally {
    await fix();
  }
  expect(output).toMatch(cause);
  expect(output.match(/^(Cause|No cause|Not checked)/gm)).toHaveLength(1);
  await weft("healthy", "check --json");
  expect(await leftovers()).toEqual([]);
}

const onW2 = (script: string) => () => on(w2, script);

async function restartFlannelOnW2(args: string[]) {
  const patch = [{ op: "replace", path: "/spec/template/spec/containers/0/args", value: args }];
  const inFlannel = "--namespace kube-flannel";
  await kubectl(`patch daemonset kube-flannel-ds ${inFlannel} --type json --patch ${JSON.stringify(patch)}`);
  await kubectl(`delete pods ${inFlannel} --field-selector spec.nodeName=w2`);
  await waitUntil("a new flanneld", async () => (await names(`pods ${inFlannel}`)).length === 3);
  await kubectl(`wait pods ${inFlannel} --all --for condition=Ready`);
}

export function checkScenarios() {
  beforeAll(() => startFrom());

  test("check names a firewall rule that drops the tunnel's port", () =>
    expectCause(
      /Cause on w2: the tunnel's port is blocked.\n.*UDP port 8472.*--dport 8472 -j DROP/,
      onW2("iptables --insert INPUT --protocol udp --dport 8472 --jump DROP"),
      onW2("iptables --delete INPUT --protocol udp --dport 8472 --jump DROP"),
    ));

  test("check finds the port blocked when no rule names it", () =>
    expectCause(
      /Cause on w2: the tunnel's port is blocked.\n.*UDP port 8472.*-A INPUT -p udp -j DROP/,
      onW2("iptables --insert INPUT --protocol udp --jump DROP"),
      onW2("iptables --delete INPUT --protocol udp --jump DROP"),
    ));

  test("check and a failed gate quote a REJECT that ends FORWARD, and not the tunnel's port", async () => {
    const rule = "FORWARD --jump REJECT --reject-with icmp-host-prohibited";
    const cause = /a firewall rule drops the traffic.\n.*-A FORWARD -j REJECT/;
    await expectCause(cause, onW2(`iptables --insert ${rule}`), async () => {
      await kubectl("annotate node w2 weft/probed-flannel-");
      const output = failed(await up({ rollout: { probe: { timeout: "4s" } } }));
      await on(w2, `iptables --delete ${rule}`);
      expect([cause.test(output), output.includes("8472")], output).toEqual([true, false]);
      succeeded(await up());
    });
  });

  test("check measures a switch port with a small MTU", () =>
    expectCause(
      /Cause on w2: the MTU is larger.*\n.*eth0 has MTU 1500, and flannel.1 1450.* is 130\d bytes/,
      async () => {
        // The hosts' own TCP is made to fit, as a router that clamps does. Otherwise w2's kubelet would fall silent.
        const fit = "ip route add 10.99.0.0/24 dev eth0 mtu 1300 table 7 && ip rule add ipproto tcp table 7";
        await Promise.all([cp1, w2].map((node) => on(node, fit)));
        // A virtual link hands over unsegmented packets whatever its MTU, which no wire does.
        await on(w2, "ip link set eth0 gso_max_segs 1");
        await onSwitch("ip link set w2 mtu 1300 gso_max_segs 1");
      },
      async () => {
        await onSwitch("ip link set w2 mtu 1500");
        await Promise.all([cp1, w2].map((node) => on(node, "ip rule delete table 7")));
      },
    ));

  test("check names a CNI config that sorts first", () => {
    const ipam = { type: "host-local", subnet: "10.88.0.0/16", routes: [{ dst: "0.0.0.0/0" }] };
    const plugins = [{ type: "bridge", bridge: "stray0", isGateway: true, ipMasq: true, ipam }];
    const input = JSON.stringify({ cniVersion: "0.4.0", name: "stray", plugins }, null, 2);
    return expectCause(
      /Cause on w2: a stray CNI config sorts first.\n.*05-stray.conflist.* 10-flannel.conflist.* 10\.88\./,
      () => on(w2, "cat >/etc/cni/net.d/05-stray.conflist", { input }),
      onW2("rm /etc/cni/net.d/05-stray.conflist"),
    );
  });

  test("check names a legacy FORWARD policy beside the cluster's rules in nft", () =>
    expectCause(
      /Cause on w2: iptables' two back ends are mixed.\n.*iptables-legacy has dropped .*-P FORWARD DROP/,
      onW2("iptables-legacy --policy FORWARD DROP"),
      onW2("iptables-legacy --policy FORWARD ACCEPT"),
    ));

  test("check names a flanneld on an interface that leads nowhere", async () => {
    const { args } = (await get("daemonset kube-flannel-ds --namespace kube-flannel")).spec.template.spec.containers[0];
    await expectCause(
      /Cause on w2: the plugin uses a wrong interface.\n.*10.98.0.22 \(eth1\).*10.99.0.22 \(eth0\)/,
      async () => {
        await on(w2, "ip link add eth1 up type veth peer nowhere && ip link set nowhere up");
        await on(w2, "ip address add 10.98.0.22/24 dev eth1");
        await restartFlannelOnW2(args.with(-1, "--iface=eth1"));
      },
      () => restartFlannelOnW2(args),
    );
  });

  test("check is incomplete where privileged pods and NodePorts are refused", async () => {
    await kubectl("create namespace guarded");
    await kubectl("label namespace guarded pod-security.kubernetes.io/enforce=restricted");
    await kubectl("create quota closed --namespace guarded --hard services.nodeports=0");
    const output = await weft("incomplete", "check --namespace guarded");
    expect(output).toMatch(/^ok +ok +ok +- +ok +ok +cp1, w1, w2$/m);
    expect(output).toMatch(/Not checked: the host on cp1, w1, w2: .*PodSecurity/);
  });

  test("check removes its pods on Ctrl-C", async () => {
    const [command, ...args] = besideNodes(["weft", "check"]);
    const check = spawn(command!, args, { env: { ...process.env, ...labEnvironment } });
    onTestFinished(() => void check.kill());
    const exit = once(check, "exit");
    await waitUntil("its Service", async () => (await names("services -A --selector weft/probe")).length > 0);
    check.kill("SIGINT");
    expect([(await exit)[0], await leftovers()]).toEqual([codes.incomplete, []]);
  });

  test("status shows the edit that sent flanneld to a wrong interface, until a run undoes it", async () => {
    expect(await weft("incomplete", "status")).toContain("DaemonSet kube-flannel/kube-flannel-ds has been edited");
    succeeded(await up());
  });
}
