// What preview says of an agent.
import { batchSize, type Policy, waveGoals } from "../../../cluster/rollout/policy";
import { count } from "../../../cluster/wording";
import type { SettingChange } from "../config/notices";
import type { Settings } from "../plan/agent";

/** `firstMode` is only Weft's own note. */
const isShown = (key: string): boolean => key !== "firstMode";

export function describeSettings(settings: Settings): string {
  return Object.entries(settings)
    .filter(([key]) => isShown(key))
    .map(([key, value]) => `${key} ${value}`)
    .join(", ");
}

export function changesBetween(from: Settings, to: Settings): SettingChange[] {
  return Object.keys({ ...from, ...to })
    .filter((name) => isShown(name) && from[name] !== to[name])
    .map((name) => ({ name, from: from[name] ?? null, to: to[name] ?? null }));
}

export function describeChange(before: Settings, after: Settings): string {
  const changes = changesBetween(before, after).map(
    ({ name, from, to }) => `${name} ${from ?? "unset"} → ${to ?? "unset"}`,
  );
  return changes.join(", ") || "a new pod template";
}

export interface Schedule {
  /** The nodes that the rollout can reach: those that are done, and then the others. */
  readonly nodes: readonly string[];
  readonly done: number;
  /** The last wave of this run. */
  readonly lastWave: number;
}

/** How many nodes each wave of this run changes. A wave that changes none is left out. */
export function waveSizes({ nodes, done, lastWave }: Schedule, policy: Policy): number[] {
  const goals = waveGoals(policy, nodes).slice(0, lastWave);
  return goals.map((goal, index) => goal - Math.max(done, ...goals.slice(0, index))).filter((size) => size > 0);
}

/** Such as "restarts on 48 nodes, 1 first, then 5 at a time". */
export function describeSchedule(verb: string, { nodes, done, lastWave }: Schedule, policy: Policy): string {
  const goals = waveGoals(policy, nodes).slice(0, lastWave);
  const end = Math.max(goals.at(-1) ?? 0, done);
  const size = batchSize(policy, nodes.length);
  const first = (goals.find((goal) => goal > done) ?? end) - done;
  const [moving, waiting] = [end - done, nodes.length - end];
  let words = `${verb} ${moving === 0 ? "no node" : count(moving, "node")}`;
  if (first < moving) words += `, ${first} first`;
  if (moving > 1) words += `, ${first < moving && first <= size ? "then " : ""}${Math.min(size, moving)} at a time`;
  if (moving > 0 && policy.drainTimeoutMs !== undefined) words += ", after a drain";
  return waiting > 0 ? `${words}; stops after wave ${lastWave}, with ${count(waiting, "node")} to go` : words;
}

export function mtuEffects(from: Settings, mtu: number | undefined): string[] {
  return from.mtu === mtu?.toString() ? [] : ["existing pods keep the old MTU until they are recreated"];
}
