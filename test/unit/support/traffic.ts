import { LiveNodes } from "../../../cluster/nodes/live-nodes";
import { judgeNode } from "../../../cluster/rollout/baseline";
import type { Policy } from "../../../cluster/rollout/policy";
import { Traffic } from "../../../cluster/rollout/traffic";
import { skipWaits } from "./clock";
import { probedCluster, type World } from "./probed-cluster";
import { defaultPolicy, rolloutOf } from "./simulated-cluster";

export const probeSettings = { ...defaultPolicy.probe, namespace: "probe", timeoutSeconds: 3 };

interface Change {
  isPlugin?: boolean;
  changesMtu?: boolean;
  demand?: "better" | "noWorse";
}

/** The probe of one rollout, driven as the gate drives it. */
export async function trafficIn(world: World = {}, more: Partial<Policy> = {}) {
  skipWaits();
  const cluster = await probedCluster(world);
  const { context } = cluster;
  const { signal } = context;
  const nodes = await LiveNodes.follow(context);
  const policy = { ...defaultPolicy, probe: probeSettings, change: "this-change", ...more };
  const state = rolloutOf({ id: "00c0de" });
  const open = () => new Traffic(context, policy, nodes, state, { namespace: "agents" });
  const run = {
    ...cluster,
    state,
    signal,
    traffic: open(),
    /** Goes on as the next wave does, in a process of its own. */
    nextStep() {
      run.traffic.pods.disconnect();
      run.traffic = open();
    },
    async baseline(repairsPods = false) {
      const found = await run.traffic.takeBaselines(
        nodes.all.map(({ name }) => name),
        signal,
        repairsPods,
      );
      state.baselines = found.baselines;
      return found;
    },
    /** Lays `after` over the world as the node's change. Returns the verdict in words. */
    async change(
      node: string,
      after: World = {},
      { isPlugin = false, changesMtu = false, demand = "better" }: Change = {},
    ) {
      const unfit = (await run.traffic.prepare([node], signal, isPlugin)).get(node);
      if (unfit) return `unchecked: ${unfit}`;
      Object.assign(world, after);
      const outcomes = await run.traffic.probe([node], isPlugin ? [node] : [], {
        signal,
        changesMtu,
        testsProxy: !isPlugin,
      });
      run.traffic.release([node]);
      const verdict = judgeNode(node, outcomes.get(node)!, state, policy, demand);
      return typeof verdict === "string" ? `failed: ${verdict}` : `${verdict.passed}: ${verdict.words}`;
    },
  };
  return run;
}
