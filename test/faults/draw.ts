// A case follows from its seed and its number alone, so that any one can be run again by itself.
import { createHash } from "node:crypto";

const operations = ["join", "replacement", "kube-proxy rollout", "Flannel rollout", "handover"] as const;
const faults = [
  "kill Pulumi",
  "kill a step",
  "stop the API server",
  "cut off",
  "reboot",
  "lose the records",
  "make objects anew",
  "block the tunnel",
] as const;
const recoveries = ["rerun", "revert"] as const;
const usages = [
  "no flag",
  "--refresh",
  "pulumi refresh",
  "--target",
  "--replace",
  "--continue-on-error",
  "--parallel 1",
  "pulumi stack rename",
] as const;
const nodes = ["cp1", "w1", "w2"] as const;

type Operation = (typeof operations)[number] | "migration";

const kindsOf = (among: readonly Operation[]) =>
  among.flatMap((operation) => faults.map((fault) => ({ operation, fault })));

/** A migration needs a lab with Cilium, so its cases are dealt and numbered apart. The names are those of the test files. */
const decks = { campaign: kindsOf(operations), moves: kindsOf(["migration"]) };
type Deck = keyof typeof decks;

/** Longer than a step waits for the API, and than Kubernetes takes to call a node down. */
const longOutageSeconds = 70;

export type Case = ReturnType<typeof drawCase>;

/** From 0 up to 1, and always the same for the same words. */
function chance(...words: (string | number)[]) {
  return createHash("sha256").update(words.join("/")).digest().readUInt32BE() / 2 ** 32;
}

/** The kinds are dealt like cards, so the campaign's cases 1 to 40 hold each once, and so do the next 40. */
export function drawCase(seed: number, number: number, deck: Deck = "campaign") {
  const kinds = decks[deck];
  const deal = Math.floor((number - 1) / kinds.length);
  const cards = kinds.map((kind) => ({ kind, rank: chance(seed, deal, ...Object.values(kind)) }));
  const { kind } = cards.sort((a, b) => a.rank - b.rank)[(number - 1) % kinds.length]!;
  const own = (aspect: string) => chance(seed, number, aspect);
  const adds = kind.operation === "join" || kind.operation === "replacement";
  const victims = { "stop the API server": "cp1", "block the tunnel": adds ? "w2" : undefined } as const;
  // Sixteen cases in a row hold each usage with each recovery.
  const turn = Math.floor((number - 1) / usages.length) + (deck === "moves" ? number : 0);
  return {
    deck,
    seed,
    number,
    ...kind,
    recovery: recoveries[turn % recoveries.length]!,
    usage: usages[(number - 1) % usages.length]!,
    /** How far into the operation the fault comes, from 0 up to 1. */
    moment: own("moment"),
    node: victims[kind.fault as keyof typeof victims] ?? nodes[Math.floor(own("node") * nodes.length)]!,
    outageSeconds: own("long") < 0.25 ? longOutageSeconds : 3 + Math.floor(own("outage") * 18),
  };
}

/** After a long outage, kube-proxy and DNS wait up to a minute before each new attempt to reach the API. */
export function trafficSecondsAfter({ fault, outageSeconds }: Case) {
  return ["stop the API server", "cut off"].includes(fault) && outageSeconds === longOutageSeconds ? 150 : 40;
}

export function titleOf({ number, operation, fault, recovery, usage, moment, node, outageSeconds }: Case) {
  const details: Partial<Record<Case["fault"], string>> = {
    "stop the API server": ` for ${outageSeconds} s`,
    "cut off": ` ${node} for ${outageSeconds} s`,
    reboot: ` ${node}`,
    "block the tunnel": ` of ${node}`,
  };
  return `case ${number}: ${operation}, ${fault}${details[fault] ?? ""} at ${Math.floor(moment * 100)}%, ${recovery} with ${usage}`;
}

export const replayCommand = ({ deck, seed, number }: Case) =>
  `WEFT_TEST_SEED=${seed} WEFT_FAULT_CASES=${number} npm run test:faults -- ${deck}`;

/** The cases that the environment asks for. */
export function chosenCases(env: NodeJS.ProcessEnv, deck: Deck = "campaign") {
  const { WEFT_TEST_SEED: seed = "1", WEFT_FAULT_CASES: ranges = `1-${decks[deck].length}` } = env;
  if (!/^\d{1,9}$/.test(seed)) throw new Error(`WEFT_TEST_SEED takes a whole number, not "${seed}".`);
  const numbers = ranges.split(",").flatMap((range) => {
    const [, first, last = first] = /^([1-9]\d{0,3})(?:-(\d{1,4}))?$/.exec(range) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (!(length > 0)) throw new Error(`WEFT_FAULT_CASES takes numbers from 1 on, such as 3,7-10, not "${ranges}".`);
    return Array.from({ length }, (_, index) => Number(first) + index);
  });
  return [...new Set(numbers)].map((number) => drawCase(Number(seed), number, deck));
}
