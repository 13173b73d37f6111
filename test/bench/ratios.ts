// What is timed, what is wanted of it, and the table of both.
import type { CoreTime } from "./processor";

export const jobs = {
  join: "Join 10 workers",
  idle: "Run with nothing to do",
  replace: "Replace kube-proxy one node at a time",
  restore: "Bad kube-proxy noticed and restored",
  pods: "Start two pods on each node",
  cilium: "Roll Cilium out on 3 nodes",
  move: "Move one node from Flannel to Cilium",
};
export const contenders = { floor: "Floor", ansible: "Ansible", weft: "Weft" };

export type Job = keyof typeof jobs;
export type Contender = keyof typeof contenders;

export interface Sample {
  contender: Contender;
  job: Job;
  seconds: number;
  cores: CoreTime;
}

/** Weft's time for `job` is set against what `rival` took for `theirs`, and should be at `most` so many times that. */
const targets: { job: Job; rival: Contender; theirs: Job; most?: number }[] = [
  { job: "join", rival: "floor", theirs: "join", most: 1.5 },
  { job: "idle", rival: "ansible", theirs: "idle", most: 0.15 },
  { job: "replace", rival: "ansible", theirs: "replace", most: 0.6 },
  // Ansible never notices a bad kube-proxy.
  { job: "restore", rival: "ansible", theirs: "replace", most: 0.45 },
  { job: "cilium", rival: "floor", theirs: "cilium" },
  { job: "move", rival: "floor", theirs: "move" },
];

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

export function table(rows: readonly string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const line = (cells: string[]) => `| ${cells.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`;
  const [heading = [], ...body] = rows;
  return [heading, widths.map((width) => "-".repeat(width)), ...body].map(line).join("\n");
}

/** Medians with their ranges, and Weft's ratios. What has not run is left blank. */
export function describeSamples(samples: readonly Sample[]): string {
  const timesOf = (contender: Contender, job: Job) =>
    samples.filter((each) => each.contender === contender && each.job === job).map(({ seconds }) => seconds);
  const spread = (times: number[]) => {
    const [middle, least, most] = [median(times), Math.min(...times), Math.max(...times)].map((each) =>
      each.toFixed(1),
    );
    return times.length === 0 ? "" : times.length === 1 ? `${middle} s` : `${middle} s (${least}–${most})`;
  };
  const ratios = (job: Job) =>
    targets.flatMap(({ job: wanted, rival, theirs, most }) => {
      const ratio = median(timesOf("weft", job)) / median(timesOf(rival, theirs));
      if (wanted !== job || Number.isNaN(ratio)) return [];
      const target = most === undefined ? "" : ` (target ${most}${ratio > most ? ", missed" : ""})`;
      return `${ratio.toFixed(2)} × ${contenders[rival]}${target}`;
    });
  const all = Object.keys(contenders) as Contender[];
  return table([
    ["Job", ...Object.values(contenders), "Ratio"],
    ...(Object.keys(jobs) as Job[]).map((job) => [
      jobs[job],
      ...all.map((contender) => spread(timesOf(contender, job))),
      ratios(job).join("; "),
    ]),
  ]);
}

/** For each job and contender, the medians of who has had the cores. */
export function describeCoreTime(samples: readonly Sample[]): string {
  const rows = (Object.keys(jobs) as Job[]).flatMap((job) =>
    (Object.keys(contenders) as Contender[]).flatMap((contender) => {
      const own = samples.filter((each) => each.contender === contender && each.job === job);
      const spentOn = (use: keyof CoreTime) => `${median(own.map(({ cores }) => cores[use])).toFixed(1)} s`;
      return own.length > 0
        ? [[jobs[job], contenders[contender], spentOn("tool"), spentOn("cluster"), spentOn("idle")]]
        : [];
    }),
  );
  return table([["Job", "Contender", "The tool", "The cluster", "Idle"], ...rows]);
}
