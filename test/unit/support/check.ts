import { expect } from "vitest";
import { draw } from "../../../cli/check/drawing";
import { diagnosisOptionsOf } from "../../../cli/check/options";
import { reportOn } from "../../../cli/check/report";
import { plain } from "../../../cli/terminal";
import { diagnose } from "../../../cluster/diagnosis/diagnose";
import { traitsOf } from "../../../components/core/plan/known-networks";
import { skipWaits } from "./clock";
import { flannel, probedCluster, type World } from "./probed-cluster";

export const defaults = { timeout: "15s", startTimeout: "60s", cniConfDir: "/etc/cni/net.d", hosts: true };

export async function check(world: World = {}, options = {}, onProgress?: (line: string, cluster: any) => void) {
  skipWaits();
  const cluster = await probedCluster(world);
  const given = diagnosisOptionsOf({ ...defaults, ...options });
  const settings = { ...given, probe: { ...given.probe, traits: traitsOf(world.daemonSets ?? [flannel]) } };
  const context = { ...cluster.context, report: (line: string) => onProgress?.(line, cluster) };
  const report = reportOn(await diagnose(context, settings), { context: "test", networks: [] });
  expect([...cluster.objects.keys()], "left behind").toEqual([]);
  const causes = report.causes.map(({ kind, nodes }) => `${kind} ${nodes.join()}`);
  return { ...cluster, ...report, causes, text: draw(report, plain, false).flat().join("\n") };
}
