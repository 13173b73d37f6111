import { setTimeout as sleep } from "node:timers/promises";
import { get, inLab, kubectl, names } from "../e2e/harness";
import { cancel, type Run } from "../e2e/interrupt";
import { cp1, nodes } from "../e2e/rollout/agents";
import { startControlPlane, stopControlPlane } from "../lab/control-plane";
import { on, reboot } from "../lab/machine";
import { cutOff, reconnect } from "../lab/network";
import { waitUntil } from "../lab/process";
import type { Outage } from "./availability";
import type { Case } from "./draw";
import { kill, listProcesses, runningOn, stepsOf } from "./processes";

export interface Blow {
  /** False if the run was over by the time the fault was in force. */
  hit: boolean;
  outage?: Outage;
}

const victimOf = ({ node }: Case) => nodes.find(({ name }) => name === node)!;

/** An outage that has outlasted the run has nothing more to show. */
const lasting = (run: Run, { outageSeconds }: Case) =>
  Promise.race([run.ended, sleep(outageSeconds * 1000, undefined, { ref: false })]);

/** What a person waits for before running Pulumi again. A Node's condition alone may date from before the fault. */
async function awaitReports(awaited: string[]) {
  await startControlPlane(cp1);
  const since = Date.now();
  await waitUntil("the kubelets to report in", async () => {
    const { items } = await get("nodes,leases --namespace kube-node-lease");
    // A worker that is being removed may have been reset, and then never reports.
    const leaving = items
      .filter(({ metadata }: any) => metadata.annotations?.["weft/drained"])
      .map(({ metadata }: any) => metadata.name);
    const isStale = ({ kind, spec, status }: any) =>
      kind === "Lease"
        ? Date.parse(spec.renewTime) < since
        : status.conditions.some((condition: any) => condition.type === "Ready" && condition.status === "Unknown");
    const waiting = items.some(
      (item: any) => awaited.includes(item.metadata.name) && !leaving.includes(item.metadata.name) && isStale(item),
    );
    if (waiting) await sleep(800);
    return !waiting;
  });
}

const everyNode = nodes.map(({ name }) => name);

/** Each fault strikes at once, and returns when the cause has been fixed. */
export const faults: Record<Case["fault"], (run: Run, drawn: Case) => Promise<Blow>> = {
  async "kill Pulumi"(run) {
    run.pulumi.kill("SIGKILL");
    await run.ended;
    await cancel();
    return { hit: run.pulumi.signalCode === "SIGKILL" };
  },

  /** The first that runs from now on. On a host that is kubeadm, as when the host runs out of memory. */
  async "kill a step"(run) {
    let hit = false;
    await run.reach(() => {
      const all = listProcesses();
      const steps = [...stepsOf(run.pulumi.pid!, all), ...nodes.flatMap((node) => runningOn(node, "kubeadm", all))];
      return (hit = steps.some(kill));
    });
    return { hit };
  },

  async "stop the API server"(run, drawn) {
    await stopControlPlane(cp1);
    const hit = run.isRunning();
    await lasting(run, drawn);
    await awaitReports(everyNode);
    return { hit };
  },

  async "cut off"(run, drawn) {
    const from = Date.now();
    await cutOff(victimOf(drawn));
    const hit = run.isRunning();
    await lasting(run, drawn);
    await reconnect(victimOf(drawn));
    await awaitReports(drawn.node === cp1.name ? everyNode : [drawn.node]);
    return { hit, outage: { node: drawn.node, from, to: Date.now(), endsPrograms: false } };
  },

  async reboot(run, drawn) {
    const [from, hit] = [Date.now(), run.isRunning()];
    await reboot(victimOf(drawn));
    await awaitReports(drawn.node === cp1.name ? everyNode : [drawn.node]);
    return { hit, outage: { node: drawn.node, from, to: Date.now(), endsPrograms: true } };
  },

  /** The records stay lost, unless a running step writes its own again. */
  async "lose the records"(run) {
    const records = (await names("configmaps --namespace kube-system")).filter((name) => name.startsWith("weft-"));
    await kubectl(`delete configmaps --namespace kube-system --ignore-not-found ${records.join(" ")}`);
    return { hit: run.isRunning() };
  },

  /** Recreates the objects under new UIDs, as a restore from a backup does. The pods stay. */
  async "make objects anew"(run) {
    const objects = await get(
      "daemonsets,clusterroles,clusterrolebindings,configmaps --all-namespaces --selector weft/agent",
    );
    const hit = run.isRunning();
    // The run may make one of them again first.
    await inLab(["kubectl", "replace", "--force", "--cascade=orphan", "--filename", "-"], {
      input: JSON.stringify(objects),
    });
    return { hit };
  },

  /** A new worker then fails its probe. */
  async "block the tunnel"(run, drawn) {
    const rule = "INPUT --protocol udp --dport 8472 --jump DROP";
    await on(victimOf(drawn), `iptables --wait --insert ${rule}`);
    const hit = run.isRunning();
    await run.ended;
    await on(victimOf(drawn), `iptables --wait --delete ${rule}`);
    return { hit };
  },
};
