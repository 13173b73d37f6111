// A journal that outgrew its ConfigMap would stop a rollout half-way, so its worst case is worked out beforehand.
import { familyOf } from "../../../cluster/cidr";
import { asWritten } from "../../../cluster/state/daemon-set";
import { pathNames } from "../../../cluster/probe/checks";
import type { Journal } from "../../../cluster/state/journal";
import { batchSize } from "../../../cluster/rollout/policy";
import { count } from "../../../cluster/wording";
import { checkFitsConfigMap } from "../plan/size";
import type { PlanContext } from "../plan/context";
import { settingPath } from "../config/diagnostics";
import { jsonBytes } from "../config/limits";
import type { RolloutInput } from "./waves";

/** A placeholder of the length of the controller's revision hash, and of a rollout's id and target. */
const hash = "0123456789";
/** The current template, and two that skipped nodes may still run. */
const templateCount = 3;
/** Nodes differ in which paths work on them, but not in many ways. */
const kindsOfNode = 20;

/** The journal while the last batch moves, had every check failed on every node before the change. */
function fullestJournal(
  { change: { move }, from, journal, policy }: RolloutInput,
  pending: readonly string[],
  skipped: readonly string[],
  { ranges }: PlanContext,
): Journal {
  const mode = from?.settings.mode ?? "";
  const families = ranges.pods.length > 0 ? ranges.pods.map(({ cidr }) => familyOf(cidr)) : [4, 6];
  const checks = families.flatMap((family) => ["pod", "service"].map((path) => `${path}/${family}`));
  const working = Object.fromEntries(
    families.flatMap((family) => pathNames.map((path) => [`${path}/${family}/variant`, true] as const)),
  );
  const inFlight = pending.slice(-batchSize(policy, pending.length));
  const template = from?.daemonSet.spec?.template ?? {};
  return {
    behind: [...skipped, ...inFlight].map((node) => ({ node, mode })),
    rollout: {
      id: hash,
      target: hash,
      origin: from && asWritten(from.daemonSet),
      originWasEdited: false,
      templates: Object.fromEntries(
        Array.from({ length: templateCount }, (_, index) => [hash + String(index), template]),
      ),
      behindBefore: journal.behind,
      move,
      baselines: pending.map((node) => ({ node, failed: policy.gate === "traffic" ? checks : [], works: 10 })),
      working: Array.from({ length: Math.min(pending.length, kindsOfNode) }, () => working),
      labelled: move.handover ? [...pending, ...skipped] : [],
      moved: pending.map((node) => ({ node, mode, hash, label: move.handover && "false" })),
      inFlight,
      soaking: policy.soakMs > 0 || policy.checks ? pending : [],
    },
  };
}

export function checkJournalFits(
  input: RolloutInput,
  pending: readonly string[],
  skipped: readonly string[],
  context: PlanContext,
): void {
  checkFitsConfigMap(
    `The journal of a rollout of ${input.agent.name} over ${count(pending.length, "node")}`,
    jsonBytes(fullestJournal(input, pending, skipped, context)),
    {
      path: settingPath("rollout", "exclude"),
      remedy: "Exclude half of the nodes with a selector. When the others are done, run again without it.",
    },
    context.diagnostics,
  );
}
