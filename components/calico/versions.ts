import { coerce, gte, lt, minor } from "semver";
import { namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { stayingNodes, type PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import { Invalid, version } from "../core/config/values";

/** Each line's newest release, with the first and last minor version of Kubernetes that its makers test it on. */
const lines = [
  ["v3.24.6", 22, 25],
  ["v3.25.2", 23, 28],
  ["v3.26.5", 24, 28],
  ["v3.27.5", 27, 29],
  ["v3.28.5", 27, 30],
  ["v3.29.7", 29, 32],
  ["v3.30.7", 31, 35],
  ["v3.31.7", 32, 35],
  ["v3.32.1", 34, 36],
  ["v3.33.1", 35, 37],
] as const;

/** No later line has carried traffic with Weft, so a stack gets one only by naming it. */
const newestDefault = 32;

export const newestReleases = lines.map(([newest]) => newest);

export const lineOf = (release: string): number => minor(release, { loose: true });

export function isAtLeast(release: string, line: number): boolean {
  return lineOf(release) >= line;
}

export function supportedVersion(value: unknown): string {
  const given = version(value);
  if (/^v[0-2]\./.test(given)) {
    throw new Invalid(
      "Calico 2.x cannot run on a supported Kubernetes, and its data needs a migration before Calico 3 can read it.",
      "Migrate the data with calico-upgrade, bring Calico to 3.24 or later, and give that version here.",
    );
  }
  if (given.startsWith("v3.") && lines.some(([newest]) => lineOf(newest) === lineOf(given))) return given;
  throw new Invalid("Weft installs Calico 3.24 to 3.33.", "Leave it out to get one that suits this cluster.");
}

export function newestFor(kubernetes: string): string {
  const fitting = lines.findLast(([newest, first]) => lineOf(newest) <= newestDefault && first <= minor(kubernetes));
  return (fitting ?? lines[0])[0];
}

export function checkKubernetesVersion(release: string, { version: kubernetes, diagnostics }: PlanContext): void {
  const [, first = 0, last = 0] = lines.find(([newest]) => lineOf(newest) === lineOf(release)) ?? [];
  const path = settingPath("network", "version");
  if (gte(release, "v3.28.4", { loose: true }) && minor(kubernetes) < 25) {
    diagnostics.refuse({
      path,
      value: release,
      reason: `From v3.28.4 Calico is incompatible with Kubernetes before 1.25, say its release notes, and this cluster runs ${kubernetes}.`,
      remedy: `Use ${newestFor(kubernetes)}, or upgrade Kubernetes first.`,
    });
  } else if (minor(kubernetes) < first || minor(kubernetes) > last) {
    diagnostics.warn(
      `Calico ${release} is tested on Kubernetes 1.${first} to 1.${last}, and this cluster runs ${kubernetes}. ${path} chooses another.`,
    );
  }
}

/** Only a warning, since vendors add newer features to kernels that keep an old number. */
export function checkKernels(release: string, context: PlanContext): void {
  const isOld = (kernel: string | undefined): boolean => lt(coerce(kernel) ?? "5.10.0", "5.10.0");
  const old = stayingNodes(context).filter((node) => isOld(node.kernelVersion));
  if (old.length === 0 || !isAtLeast(release, 32)) return;
  context.diagnostics.warn(`Calico ${release} asks for Linux 5.10 or later, which is not on ${listOf(namesOf(old))}.`);
}

export function warnOfVersionJump(from: string | undefined, to: string, { diagnostics }: PlanContext): void {
  const step = from === undefined ? 0 : lineOf(to) - lineOf(from);
  if (step < 0) diagnostics.warn(`Calico ${to} may not understand all that ${from ?? ""} has stored.`);
  if (step > 2) {
    diagnostics.warn(
      `From ${from ?? ""} to ${to} is a long step: old and new nodes must work together meanwhile. Go two minor versions at a time.`,
    );
  }
}
