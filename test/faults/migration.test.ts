// One migration, in which Pulumi and its step are killed at every step. Each run goes on from what the last has left.
import { beforeAll, describe, expect, test } from "vitest";
import { applyAll } from "../e2e/adoption/scenario";
import { useCiliumLab } from "../e2e/cilium/cluster";
import { expectNoChanges, failed, get, leftovers, preview, succeeded, up } from "../e2e/harness";
import { cancel, printed, startUp } from "../e2e/interrupt";
import { weft } from "../e2e/looking/weft";
import { withoutLoss } from "../e2e/migration/load";
import { cilium as usualCilium, flannel as usualFlannel, migrating, only, tracesOn } from "../e2e/migration/stacks";
import { expectAllPaths, startWorkload } from "../e2e/migration/workload";
import { nodes, w1 } from "../e2e/rollout/agents";
import { kubesprayFlannel } from "../installs/flannel";
import { on } from "../lab/machine";
import { kill, listProcesses, stepsOf } from "./processes";

const flannel = { ...usualFlannel, proxyMode: "nftables" };
const cilium = { ...usualCilium, proxyMode: "nftables" };

type Stack = Record<string, unknown>;
type Cue = (output: string) => boolean | Promise<boolean>;

async function killAt(stack: Stack, ...cues: (string | Cue)[]) {
  for (const cue of cues) {
    const run = startUp(stack);
    await run.reach(typeof cue === "string" ? printed(cue) : cue);
    const steps = stepsOf(run.pulumi.pid!, listProcesses());
    expect(run.isRunning(), `${String(cue)}\n${run.output}`).toBe(true);
    for (const pid of [run.pulumi.pid!, ...steps]) kill(pid);
    await run.ended;
    await cancel();
  }
}

const isClosed: Cue = async (output) =>
  output.includes("w1: switching") && (await on(w1, "readlink /etc/cni/net.d/00-* || true")).includes("closed");
const isJudged: Cue = (output) => /w1: switching[^]*sending traffic from w1/.test(output);

describe("a migration that is killed", { timeout: 15 * 60_000 }, () => {
  const { stack, expectMoved } = migrating(flannel, cilium, { policies: "byPort" });

  useCiliumLab();
  beforeAll(async () => {
    await applyAll(kubesprayFlannel());
    succeeded(await up(only(flannel)));
    await startWorkload();
  });

  test("as it begins goes on", async () => {
    await killAt(
      stack(0),
      "weft-migration-open creating",
      "weft-cilium-install created",
      "sending traffic through cilium",
    );
    succeeded(await up(stack(0)));
    await expectMoved();
  });

  test("while a node takes no pods goes back with the earlier stack", async () => {
    await withoutLoss("kills, and the way back", ["cp1", "w2"], async () => {
      await killAt(stack(1), "checking w1 before the move", "w1: draining", isClosed);
      succeeded(await up(stack(0)));
    });
    await expectMoved();
    await expectAllPaths();
  });

  test("while a node is judged goes on with the same stack", async () => {
    await withoutLoss("kills, and the way on", ["cp1", "w2"], async () => {
      await killAt(stack(1), isClosed, isJudged);
      expect((await get("node w1")).spec.unschedulable).toBe(true);
      succeeded(await up(stack(1)));
    });
    await expectMoved("w1");
    expect((await get("node w1")).spec.unschedulable).toBeUndefined();
    await expectAllPaths();
  });

  test("as it finishes refuses to go back, and goes on", async () => {
    succeeded(await up(stack("100%", {}, { rollout: { waves: ["100%"], maxUnavailable: 2 } })));
    await withoutLoss("kills while finishing", ["w1", "w2"], async () => {
      await killAt(only(cilium), "deleting DaemonSet", "cleaning cp1", "weft-cilium-wave-2 ");
      expect(failed(await preview(stack("100%")))).toContain("the removal of flannel has begun");
      succeeded(await up(only(cilium)));
    });
    for (const node of nodes) expect(await tracesOn(node, "flannel|cni0|weft-migration")).toBe("");
    await expectAllPaths();
    await expectNoChanges(only(cilium));
    await weft("healthy", "status");
    expect(await leftovers()).toEqual([]);
  });
});
