import { beforeAll, expect, test } from "vitest";
import { imageNames } from "../../lab/build/images";
import { expectNoChanges, leftovers, succeeded, thorough, up } from "../harness";
import { interrupt, printed } from "../interrupt";
import { byNode, changed, images, keep, onAll, stack, startWith, uids } from "./agents";

const commands = () => byNode<string>("kube-proxy", (pod) => pod.spec.containers[0].command.at(-1));

export function interruptions() {
  beforeAll(() => startWith({ mode: "iptables" }, { mtu: 1400 }));

  test("a rollout goes on after kill -9, and restarts no node twice", async () => {
    keep({ kubeProxy: { extraArgs: { v: 2 } } });
    const original = await uids("kube-proxy");
    await interrupt(stack, "SIGKILL", printed("w2: restarting kube-proxy"));
    const midway = await uids("kube-proxy");
    expect(midway.cp1).toBe(original.cp1);

    expect(succeeded(await up(stack))).toContain("kube-proxy: the rollout goes on");
    expect((await uids("kube-proxy")).w1).toBe(midway.w1);
    expect([await commands(), await leftovers()]).toEqual([onAll("--v=2"), []]);
  });

  test("a rollout is rolled back after SIGTERM by reverting the stack", thorough, async () => {
    const original = await uids("kube-proxy");
    await interrupt(changed({ kubeProxy: { extraArgs: { v: 3 } } }), "SIGTERM", printed("w2: restarting kube-proxy"));
    expect((await commands()).w1).toBe("--v=3");

    expect(succeeded(await up(stack))).toContain("the unfinished rollout is rolled back; restarts on w1, w2");
    expect([await commands(), await leftovers()]).toEqual([onAll("--v=2"), []]);
    expect((await uids("kube-proxy")).cp1).toBe(original.cp1);
    await expectNoChanges(stack);
  });

  test("a rollout rolls back by itself if Pulumi is killed just after a bad pod started", thorough, async () => {
    const broken = changed({ kubeProxy: { image: imageNames.brokenKubeProxy } });
    const running = () =>
      byNode("kube-proxy", ({ spec, status }) => status.phase === "Running" && spec.containers[0].image);
    await interrupt(
      broken,
      "SIGKILL",
      async (output) => output.includes("w1: restarting") && (await running()).w1 === imageNames.brokenKubeProxy,
    );
    expect([await images("kube-proxy"), await leftovers()]).toEqual([onAll(imageNames.kubeProxy), []]);
  });
}
