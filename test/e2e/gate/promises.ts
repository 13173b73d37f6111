// What the gate promises beside its paths: nothing spreads without a pass, and a rollback stays possible.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { versions } from "../../lab/versions";
import {
  encrypted,
  everythingInPlain,
  expectNoChanges,
  failed,
  get,
  impatient,
  kubectl,
  leftovers,
  names,
  outputs,
  preview,
  scratch,
  succeeded,
  thorough,
  up,
} from "../harness";
import { interrupt, printed } from "../interrupt";
import { images, nodes, onAll, uids, w1 } from "../rollout/agents";
import { harmful, neverReady, policyLost, policyTable } from "./catalogue";
import { expectBroken, expectWorking } from "./paths";
import { atRest, revert, stackWith } from "./stack";

const proxyWith = (settings: object, rollout?: object) =>
  stackWith({ name: "", agent: "kube-proxy", settings }, rollout);
const verbose = { extraArgs: { v: 1 } };
const onEveryNode = (script: string) => Promise.all(nodes.map((node) => on(node, script)));
const template = async () => (await get("daemonset kube-proxy --namespace kube-system")).spec.template;

/** By node: how many pods of the probe have started there since the last call, by the kubelets' events. */
async function probePodsStarted() {
  const { items } = await get("events --all-namespaces --field-selector reason=Started");
  const pods = new Map<string, string>(
    items.map(({ involvedObject, source }: any) => [involvedObject.name, source.host]),
  );
  await kubectl("delete --raw /api/v1/namespaces/kube-system/events");
  await kubectl("delete --raw /api/v1/namespaces/kube-flannel/events");
  const rolesOn = (node: string) =>
    [...pods].flatMap(([name, host]) => (host === node && /^weft-(\w+)-/.exec(name)?.[1]) || []).sort();
  return Object.fromEntries(nodes.map(({ name }) => [name, rolesOn(name)]));
}

export function promises() {
  test("a rollout starts two pods on each node, and for a plugin a third", thorough, async () => {
    onTestFinished(revert);
    // An earlier test's revert has left nodes that are due for a probe of their own.
    succeeded(await up(atRest));
    await probePodsStarted();
    succeeded(await up(proxyWith(verbose)));
    expect(await probePodsStarted()).toEqual(onAll(["host", "pod"]));
    succeeded(await up({ ...proxyWith(verbose), network: { ...atRest.network, mtu: 1440 } }));
    expect(await probePodsStarted()).toEqual(onAll(["host", "new", "pod"]));
  });

  test("a loss that the preview announces can be accepted, for that one change", async () => {
    onTestFinished(revert);
    const closing = harmful[0]!;
    const warning = succeeded(await preview(stackWith(closing)));
    const [, change = ""] = /closes NodePorts on .*acceptLoss\["(.*)"\]' nodePort/.exec(warning) ?? [];
    const acceptLoss = { [change]: ["nodePort"] };
    const another = succeeded(await preview(proxyWith({ ...closing.settings, ...verbose }, { acceptLoss })));
    expect(another).toContain("The gate will roll it back");
    succeeded(await up(stackWith(closing, { acceptLoss })));
    await expectBroken(closing.breaks);
  });

  test("a probe that a firewall blocks stops the run before any restart", thorough, async () => {
    const rule = "FORWARD --table mangle --protocol tcp --dport 8080:8082 --jump DROP";
    await onEveryNode(`iptables --insert ${rule}`);
    onTestFinished(() => onEveryNode(`iptables --delete ${rule}`).then(() => undefined));
    const before = [await uids("kube-proxy"), await template()];
    const output = failed(await up(proxyWith({ image: imageNames.brokenKubeProxy }, impatient)));
    expect(output).toMatch(/The probe is blocked.*TCP port 8080, though other traffic crosses/);
    expect([await uids("kube-proxy"), await template(), ...(await leftovers())]).toEqual(before);
  });

  test("a full node keeps its pod, holds up no other, and is due once it has room", thorough, async () => {
    const restart = "systemctl restart kubelet";
    const running = await names("pods --all-namespaces --field-selector spec.nodeName=w1,status.phase=Running");
    await on(
      w1,
      `cp /var/lib/kubelet/config.yaml /root; echo 'maxPods: ${running.length}' >>/var/lib/kubelet/config.yaml; ${restart}`,
    );
    await kubectl(`wait node/w1 --for jsonpath={.status.allocatable.pods}=${running.length}`);
    onTestFinished(revert);
    const older = proxyWith({ image: imageNames.olderKubeProxy });
    try {
      expect(succeeded(await up(older))).toContain("w1: skipped, since it cannot be checked");
      expect(await images("kube-proxy")).toEqual({ ...onAll(imageNames.olderKubeProxy), w1: imageNames.kubeProxy });
      expect(await names("pods --all-namespaces --field-selector spec.nodeName=w1")).toEqual(running);
      expect((await outputs()).rollouts["kube-proxy"]).toMatchObject({ complete: false, pending: ["w1"] });
    } finally {
      await on(w1, `cp /root/config.yaml /var/lib/kubelet; ${restart}`);
    }
    await kubectl("wait node/w1 --for jsonpath={.status.allocatable.pods}=110");
    succeeded(await up(older));
    expect(await images("kube-proxy")).toEqual(onAll(imageNames.olderKubeProxy));
  });

  test(
    "if the plugin fails after kube-proxy has passed, the error says so and deleting both lines undoes both",
    thorough,
    async () => {
      const both = {
        ...atRest,
        kubeProxy: { version: versions.olderKubeProxy },
        network: { plugin: "flannel", interface: "lo" },
      };
      const output = failed(await up(both));
      expect(output).toMatch(
        /Restored the earlier flannel[^]*kube-proxy has been changed on cp1, w1, w2, and stays so/,
      );
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.olderKubeProxy));
      const without = { ...atRest, kubeProxy: {}, network: { plugin: "flannel" } };
      succeeded(await up(without));
      expect([await images("kube-proxy"), await leftovers()]).toEqual([onAll(imageNames.kubeProxy), []]);
      await expectNoChanges(without);
    },
  );

  test("Ctrl-C on a canary that has not passed rolls it back", thorough, async () => {
    const before = await template();
    await interrupt(stackWith(harmful[0]!), "SIGINT", printed("w1: restarting kube-proxy"));
    expect([await template(), await leftovers()]).toEqual([before, []]);
    await expectWorking(harmful[0]!.breaks);
    await expectNoChanges(atRest);
  });

  test("stopAfterWave 0 leaves the template as it is", thorough, async () => {
    const before = await template();
    succeeded(await up(proxyWith(verbose, { stopAfterWave: 0 })));
    expect([await template(), (await outputs()).rollouts["kube-proxy"].complete]).toEqual([before, false]);
    await expectNoChanges(proxyWith(verbose, { stopAfterWave: 0 }));
    succeeded(await up(atRest));
    expect([await template(), await leftovers()]).toEqual([before, []]);
  });

  test(
    "a check of the user's own never runs in a preview, rolls a change back, and keeps its secret",
    thorough,
    async () => {
      const [mark, secret] = [join(scratch(), "ran"), "hunter2-for-the-check"];
      // The check passes in the baseline, and fails after the first wave.
      const command = `echo "$TOKEN"; [ ! -e ${mark} ] && touch ${mark}`;
      const checks = [{ name: "shop", command, env: { TOKEN: await encrypted(secret) }, timeout: "3s" }];
      const [stack, before] = [proxyWith(verbose, { checks }), await uids("kube-proxy")];
      succeeded(await preview(stack));
      expect(existsSync(mark)).toBe(false);
      expect(failed(await up(stack))).toMatch(
        /fails after the change.\s+shop:[^]*Restored the earlier kube-proxy on w1:/,
      );
      expect(await uids("kube-proxy")).toMatchObject({ cp1: before.cp1, w2: before.w2 });
      writeFileSync(mark, "");
      expect(failed(await up(stack))).toMatch(/fails before the change[^]*No pod was stopped/);
      expect(await everythingInPlain([])).not.toContain(secret);
    },
  );

  describe("a plugin", thorough, () => {
    test("that is not Ready is rolled back once its pods have lost their network", async () => {
      const output = failed(await up(stackWith(neverReady, { nodeTimeout: "1h" })));
      expect(output).toMatch(/w1:\s+flannel is not Ready, and meanwhile[^]*Restored the earlier flannel/);
      await expectWorking(neverReady.breaks);
    });

    test("that stops enforcing a policy is rolled back", async () => {
      await onEveryNode(policyTable);
      onTestFinished(() => onEveryNode("nft delete table ip enforced").then(() => undefined));
      expect(failed(await up(stackWith(policyLost)))).toMatch(
        /w1:\s+.* reaches a port that a NetworkPolicy denies[^]*Restored/,
      );
    });

    test("gets a larger MTU through its tunnel without a reboot", async () => {
      const withMtu = (mtu: number, rollout?: object) =>
        stackWith({ name: "", agent: "flannel", settings: { mtu } }, rollout);
      onTestFinished(revert);
      succeeded(await up(withMtu(1400, { gate: "readiness", waves: ["100%"], maxUnavailable: "100%" })));
      // A reboot would leave the tunnel with this MTU.
      await onEveryNode("ip link set flannel.1 mtu 1400");
      succeeded(await up(withMtu(1450)));
      expect(await onEveryNode("cat /sys/class/net/flannel.1/mtu")).toEqual(nodes.map(() => "1450\n"));
      await expectWorking("full-size datagram from a new pod");
    });
  });
}
