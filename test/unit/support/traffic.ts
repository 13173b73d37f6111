import { expect } from "vitest";
import { LiveNodes } from "../../../cluster/nodes/live-nodes";
import type { Path } from "../../../cluster/probe/checks";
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
      const unchecked = (await run.traffic.prepare([node], signal, isPlugin)).get(node);
      if (unchecked) return `unchecked: ${unchecked}`;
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

export const flows = "traffic: traffic flows";
/** The status of a pod on a full node. */
export const full = { phase: "Failed", message: "OutOfpods" };

export async function afterBaseline(...args: Parameters<typeof trafficIn>) {
  const run = await trafficIn(...args);
  expect([...(await run.baseline()).unchecked]).toEqual([]);
  return run;
}

/** What the verdict says when a path is closed on n1. */
export const symptoms: Record<Path, RegExp> = {
  pod: /pod cannot reach a pod on n\d/,
  fullSize: /with small packets, but not with 64 kB/,
  service: /cannot reach a new Service/,
  serviceChange: /still gets the earlier endpoints/,
  udp: /cannot reach a Service over UDP/,
  hairpin: /cannot reach itself through a Service/,
  nodePort: /the host n\d cannot reach a NodePort on n1/,
  localNodePort: /cannot reach a NodePort with externalTrafficPolicy Local on n1/,
  hostPort: /cannot reach a host port on n1/,
  hostToPod: /the host cannot reach a pod of its own[^]*the host cannot reach a pod on n\d/,
  hostToService: /the host cannot reach a Service/,
  podToNode: /pod cannot reach its own node/,
  egress: /cannot reach n\d, outside the pod range/,
  sourceAddress: /as 10.1.0.1, and no longer with its own address/,
  policy: /reaches a port that a NetworkPolicy denies/,
  connection: /a pod has lost a connection that was open[^]*the host has lost a connection/,
  dns: /gets no answer from the cluster's DNS/,
  api: /cannot reach the API's Service/,
};
