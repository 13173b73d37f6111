// The jobs that any agent's rollout may need.
import { join } from "node:path";
import { hostStore } from "../names";
import type { OldService, Tunnels } from "../state/change";
import { hostScript, type Job } from "../state/job";

export function filesJob(
  verb: "save" | "restore",
  image: string,
  { agent, rolloutId, files }: { agent: string; rolloutId: string; files: readonly string[] },
): Job {
  const args = [verb, `${hostStore}/files/${agent}`, rolloutId, ...files];
  return { purpose: `${verb} the CNI files`, containers: [hostScript(image, join(__dirname, "keep-files.sh"), args)] };
}

/** The earlier MTUs are saved beside the rollout's copy of the CNI files, and are deleted with it. */
export function tunnelMtuJob(
  verb: "raise" | "restore",
  image: string,
  { agent, rolloutId }: { agent: string; rolloutId: string },
  { devices, mtu = "auto" }: Tunnels,
): Job {
  const args = [verb, `${hostStore}/files/${agent}/${rolloutId}/mtu`, mtu, ...devices];
  return {
    purpose: `${verb} the tunnel's MTU`,
    containers: [hostScript(image, join(__dirname, "tunnel-mtu.sh"), args)],
  };
}

export const retiredSuffix = ".retired";

export function retireFilesJob(image: string, files: readonly string[]): Job {
  const script = hostScript(image, join(__dirname, "retire-files.sh"), [retiredSuffix, ...files]);
  return { purpose: "retire the old CNI configuration", containers: [script] };
}

export function nameOf(old: OldService): string {
  return "unit" in old ? old.unit : old.staticPod;
}

export function oldServiceJob(verb: "inspect" | "stop" | "rename" | "start", image: string, old: OldService): Job {
  const [script, ...args] =
    "unit" in old ? ["old-unit.sh", old.unit, "/etc/systemd/system"] : ["old-static-pod.sh", old.staticPod];
  return {
    purpose: `${verb === "inspect" ? "take over from" : verb} ${nameOf(old)}`,
    containers: [hostScript(image, join(__dirname, script), [verb, `${hostStore}/handover`, ...args])],
  };
}
