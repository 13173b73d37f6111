// The states of the lab between which operations go, and how to get to one with no fault.
import { isDeepStrictEqual } from "node:util";
import { devSettings, kubectl, labCommand, succeeded, up } from "../e2e/harness";
import { nodes } from "../e2e/rollout/agents";
import { runProxyAsUnit } from "../e2e/rollout/old-services";
import { on } from "../lab/machine";
import { run } from "../lab/process";

export interface Layout {
  /** Which of w1 and w2 are in the cluster. */
  workers: string[];
  /** What runs kube-proxy. */
  proxy: "DaemonSet" | "unit" | "handed over";
  /** What a rollout of kube-proxy changes. */
  syncSeconds: number;
  /** What a rollout of Flannel changes. */
  mtu: number;
}

export const firstLayout: Layout = { workers: ["w1", "w2"], proxy: "DaemonSet", syncSeconds: 30, mtu: 1440 };

export const maxUnavailable = 1;
export const nodeSeconds = 60;
export const handoverLabel = "weft/runs-kube-proxy";

export const membersOf = ({ workers }: Layout) => nodes.filter(({ name }) => name === "cp1" || workers.includes(name));

export function stackOf({ workers, proxy, syncSeconds, mtu }: Layout, nodeTimeout = nodeSeconds) {
  const { cp1, w1, w2 } = devSettings.hosts;
  // With the `rejoin` line, a lost record could cost a worker.
  const own = (name: string) => ({ state: workers.includes(name) ? "present" : "removed", rejoin: 1 });
  const kubeProxy = {
    // The size of the connection table belongs to the machine.
    config: { conntrack: { maxPerCore: 0 }, iptables: { syncPeriod: `${syncSeconds}s` } },
    handover: proxy === "handed over" ? { unit: "kube-proxy" } : undefined,
  };
  return {
    hosts: { cp1, w1: { ...w1, ...own("w1") }, w2: { ...w2, ...own("w2") } },
    network: { plugin: "flannel", mtu },
    kubeProxy: proxy === "unit" ? undefined : kubeProxy,
    // Five minutes each by default, which a case would spend waiting.
    join: { timeout: "90s" },
    rollout: { maxUnavailable, nodeTimeout: `${nodeTimeout}s` },
  };
}

export const stopLab = () => run(labCommand("down"));

async function startLab() {
  await stopLab();
  await run(labCommand("up", "--no-kube-proxy"));
}

/** Leaves the cluster as if it had never had the DaemonSet. */
async function returnToUnits() {
  const own = "--namespace kube-system --selector weft/agent=kube-proxy";
  await kubectl(`delete daemonsets,configmaps ${own} --cascade=foreground`);
  await kubectl(`label nodes --all ${handoverLabel}-`);
  await kubectl("annotate nodes --all weft/probed-kube-proxy-");
  const artifacts = "/var/lib/weft/handover /etc/systemd/system/kube-proxy.service.d";
  await Promise.all(nodes.map((node) => on(node, `rm -rf ${artifacts} && systemctl daemon-reload`)));
  await runProxyAsUnit(nodes);
}

/** @param now Unset if a new lab is needed. */
export async function arrange(now: Layout | undefined, wanted: Layout): Promise<void> {
  // Once a handover is done, its setting makes no difference.
  if (now && isDeepStrictEqual(now.proxy === "handed over" ? { ...now, proxy: "DaemonSet" } : now, wanted)) return;
  if (wanted.proxy === "unit" && now?.proxy !== "unit") {
    await arrange(now, { ...wanted, proxy: "DaemonSet" });
    await returnToUnits();
  } else if (!now) {
    await startLab();
  } else if (now.proxy === "unit") {
    await Promise.all(nodes.map((node) => on(node, "systemctl disable --now kube-proxy")));
  }
  succeeded(await up(stackOf(wanted)));
}
