import { z } from "zod";
import { isMap } from "../../../cluster/json";
import { systemNamespace } from "../../../cluster/names";
import { type Path, pathNames } from "../../../cluster/probe/checks";
import type { Amount } from "../../../cluster/rollout/policy";
import { complain, isBlank, section } from "./section";
import { nodeChoice, type NodeChoice, type NodeChoiceArgs } from "./selector";
import { tolerations } from "./tolerations";
import { checksSchema } from "./user-checks";
import {
  choice,
  image,
  integer,
  Invalid,
  list,
  namespaceName,
  nearest,
  seconds,
  setting,
  text,
  yesOrNo,
} from "./values";

const probeImage = "docker.io/library/busybox:1.37.0";

export const defaultProbeSeconds = 30;

const mostWaves = 20;
const stopVariable = "WEFT_STOP_AFTER_WAVE";
const waveNumber = integer(0, 1000);

function amount(value: unknown): Amount {
  const [, digits, percent] = /^(\d+)\s*(%?)$/.exec(String(value).trim()) ?? [];
  const number = Number(digits);
  if (number >= 1 && number <= (percent ? 100 : 100_000)) return percent ? `${number}%` : number;
  throw new Invalid("That is not a number of nodes.", "Give a whole number from 1, or a share from 1% to 100%.");
}

function waves(value: unknown): Amount[] {
  const given = list(amount)(value);
  const all: Amount[] = given.at(-1) === "100%" ? given : [...given, "100%"];
  const grows = (unit: string): boolean =>
    all
      .filter((wave) => typeof wave === unit)
      .map((wave) => parseInt(String(wave)))
      .every((size, index, sizes) => size > (sizes[index - 1] ?? 0));
  if (!grows("number") || !grows("string")) {
    throw new Invalid(
      "Each wave counts the nodes of those before it too, so waves must grow.",
      "Write it like [1, 25%, 100%].",
    );
  }
  if (all.length > mostWaves) {
    throw new Invalid(`There can be ${mostWaves} waves.`, "For small steps, set maxUnavailable.");
  }
  return all;
}

type AcceptedLosses = Readonly<Record<string, readonly Path[]>>;

/** Without these paths the gate proves nothing. A stack that wants that must say `gate: readiness`. */
const essentialPaths: readonly Path[] = ["pod", "service", "serviceChange"];

function lossyPath(value: unknown): Path {
  const candidates = pathNames.filter((path) => !essentialPaths.includes(path));
  const found = candidates.find((path) => path.toLowerCase() === text(value).toLowerCase());
  if (found) return found;
  if (essentialPaths.some((path) => path === value)) {
    throw new Invalid("Checks between pods and of Services always count.", `Name one of ${candidates.join(", ")}.`);
  }
  const guess = nearest(text(value), candidates);
  throw new Invalid(
    "There is no such path.",
    guess ? `Did you mean ${guess}?` : `Name one of ${candidates.join(", ")}.`,
  );
}

function acceptedLosses(value: unknown): AcceptedLosses {
  if (!isMap(value)) {
    throw new Invalid(
      "A loss is accepted for one change, so this must be a map from that change's name to its paths.",
      "Write it like {kube-proxy-1a2b3c4d5e: [nodePort]}, with the name that the preview or the failure gives.",
    );
  }
  return Object.fromEntries(Object.entries(value).map(([change, paths]) => [change, list(lossyPath)(paths)]));
}

const nodes = setting<NodeChoice, NodeChoiceArgs>(nodeChoice);
const duration = (least: number, most: number): z.ZodType<number, number | string> => setting(seconds(least, most));

const probeSchema = section({
  /** Where the probe's pods and Services are made. It must exist. Default: `kube-system`. */
  namespace: setting(namespaceName).default(systemNamespace),
  /** Of the probe's pods. Only `NoExecute` taints matter. Default: `[{operator: Exists}]`, which is every taint. */
  tolerations: tolerations.default([{ operator: "Exists" }]),
  /** A busybox that the nodes can pull. Default: `docker.io/library/busybox:1.37.0`. */
  image: setting(image).default(probeImage),
  /**
   * How long a check is retried. Default: 30 s; on the first nodes that get a change of kube-proxy, 10 s and one more
   * for every 25 Services, up to those 30.
   */
  timeout: duration(3, 600).optional(),
});

export const rolloutSchema = section({
  /**
   * How many nodes are done after each wave. Shares round up, and `100%` is added if it is missing. Default: `[1,
   * "100%"]`.
   */
  waves: setting<Amount[], readonly Amount[]>(waves).default([1, "100%"]),
  /** How many nodes change, leave or rejoin at a time. A share rounds up. Default: `10%`. */
  maxUnavailable: setting(amount).default("10%"),
  /** The last wave of a run. 0 restarts nothing. `$WEFT_STOP_AFTER_WAVE` overrides it. */
  stopAfterWave: setting(waveNumber).optional(),
  /** `pause` leaves a failed change where it is, to be looked at. Default: `rollback`. */
  onFailure: setting(choice("rollback", "pause")).default("rollback"),
  /**
   * The nodes that go first: Nodes' names, or a label selector like `pool=gpu`. The first wave grows to hold them all.
   */
  canary: nodes.optional(),
  /** The nodes on which no agent is restarted: Nodes' names, or a label selector. */
  exclude: nodes.optional(),
  /** How long to watch a wave's nodes before they are probed again and the rollout goes on. Default: `0s`. */
  soak: duration(0, 3600).default(0),
  /** How long an image may take to arrive, and an agent to be Ready. Default: `5m`. */
  nodeTimeout: duration(5, 3600).default(300),
  /**
   * Cordons and drains each node before its agent changes, within the disruption budgets. See docs/reference/rollouts.md#draining.
   * Default: `false`.
   */
  drain: setting(yesOrNo).default(false),
  /** How long a node's drain may take. Default: `10m`. */
  drainTimeout: duration(5, 3600).default(600),
  /**
   * `readiness` sends no traffic, neither in a rollout nor for a new node, and so passes an agent that is Ready but
   * does not work. Default: `traffic`.
   */
  gate: setting(choice("traffic", "readiness")).default("traffic"),
  /**
   * Paths that one change is meant to close, under the name that the preview or a failure gives that change: like
   * `{kube-proxy-1a2b3c4d5e: [nodePort]}`. It holds for no other change. Default: `{}`.
   */
  acceptLoss: setting<AcceptedLosses, Readonly<Record<string, readonly Path[]>>>(acceptedLosses).default({}),
  /** The short-lived pods that send the traffic. */
  probe: probeSchema.prefault({}),
  /** Your own, which must pass before the first restart and after each wave. See docs/reference/rollouts.md#your-own-checks. */
  checks: checksSchema.default([]),
}).transform((settings, context) => {
  const override = process.env[stopVariable];
  if (isBlank(override)) return settings;
  try {
    return { ...settings, stopAfterWave: waveNumber(override) };
  } catch {
    complain(
      context,
      ["stopAfterWave"],
      `$${stopVariable} is ${JSON.stringify(override)}.`,
      "Set it to a wave's number, or unset it.",
    );
    return z.NEVER;
  }
});

export type RolloutArgs = z.input<typeof rolloutSchema>;
export type RolloutSettings = z.output<typeof rolloutSchema>;
