import type { Case } from "./draw";
import type { Layout } from "./layout";

/** A line that the run prints, and about how long it then takes to the next. A moment so fits any machine. */
type Stage = [cue: RegExp, ms: number];

interface Operation {
  /** The layout that the operation starts from. */
  needs: Pick<Layout, "workers" | "proxy">;
  change: (from: Layout) => Partial<Layout>;
  /** The program that the operation restarts on nodes that are in service. */
  restarts?: "kube-proxy" | "flanneld";
  stages: Stage[];
}

const joinStages: Stage[] = [
  [/-token (creating|updating)/, 1500],
  [/running kubeadm join/, 1500],
  [/running kubeadm join/, 3000],
  [/-revoke (creating|updating)/, 1500],
  [/waiting for .* to be Ready/, 4000],
  [/sending traffic from/, 2500],
];

const replacementStages: Stage[] = [
  ...joinStages.slice(1),
  [/draining w1/, 2000],
  [/running kubeadm reset/, 1500],
  [/-depart (creating|updating)/, 700],
];

const move = (node: string) => new RegExp(`${node}: (restarting|handing over)`);

const rolloutStages: Stage[] = [
  [/-wave-1 (creating|updating)/, 1500],
  [/fetching images/, 2000],
  [/sending traffic, to learn/, 3000],
  [move("w1"), 3000],
  [/\(1 of 3\)/, 2000],
  [move("w2"), 3000],
  [move("cp1"), 3000],
  [/\(3 of 3\)/, 200],
];

const running = { workers: ["w1", "w2"], proxy: "DaemonSet" as const };

const moveStages: Stage[] = [
  [/checking w1 before the move/, 8000],
  [/w1: draining/, 5000],
  [/w1: switching/, 4000],
  [/w1: switching/, 12_000],
  [/w1: switching[^]*sending traffic from w1/, 8000],
];

const operations: Record<Exclude<Case["operation"], "migration">, Operation> = {
  join: { needs: { ...running, workers: [] }, change: () => ({ workers: ["w1", "w2"] }), stages: joinStages },
  replacement: {
    needs: { ...running, workers: ["w1"] },
    change: () => ({ workers: ["w2"] }),
    stages: replacementStages,
  },
  "kube-proxy rollout": {
    needs: running,
    change: ({ syncSeconds }) => ({ syncSeconds: syncSeconds + 1 }),
    restarts: "kube-proxy",
    stages: rolloutStages,
  },
  "Flannel rollout": {
    needs: running,
    change: ({ mtu }) => ({ mtu: mtu - 1 }),
    restarts: "flanneld",
    stages: rolloutStages,
  },
  handover: {
    needs: { ...running, proxy: "unit" },
    change: () => ({ proxy: "handed over" }),
    restarts: "kube-proxy",
    stages: rolloutStages,
  },
};

export function operationOf({ operation }: Case) {
  if (operation === "migration") throw new Error("A migration has no layout.");
  return operations[operation];
}

export function momentOf({ operation, moment }: Case) {
  const stages = operation === "migration" ? moveStages : operations[operation].stages;
  const position = moment * stages.length;
  const [cue, ms] = stages[Math.floor(position)]!;
  return { cue, delayMs: Math.floor((position % 1) * ms) };
}
