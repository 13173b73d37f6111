// From the output of `pulumi preview --json` to the plan, which `weft plan --json` prints unchanged.
import { type Action, type Notice, planMarker } from "../../components/core/config/notices";

interface ResourceChange {
  /** Pulumi's word, such as `update`. */
  readonly op: string;
  readonly type: string;
  readonly name: string;
  /** The resource belongs to one of Weft's components. */
  readonly isWefts: boolean;
}

export interface Plan {
  readonly verdict: "healthy" | "refused";
  readonly stack: string | null;
  readonly hasChanges: boolean;
  readonly errors: readonly string[];
  /** What the run does. */
  readonly changes: readonly (Partial<Action> & { readonly text: string })[];
  readonly warnings: readonly string[];
  readonly unchecked: readonly string[];
  readonly resources: readonly ResourceChange[];
}

interface Digest {
  readonly steps?: readonly { readonly op: string; readonly urn: string }[];
  readonly diagnostics?: readonly { readonly severity: string; readonly message: string }[];
}

export interface PreviewOutput {
  readonly hasPassed: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function resourcesIn({ steps = [] }: Digest): ResourceChange[] {
  // A replacement is three steps.
  const passive = ["same", "read", "refresh", "create-replacement", "delete-replaced"];
  return steps.flatMap(({ op, urn }) => {
    const [, , chain = "", ...name] = urn.split("::");
    const types = chain.split("$");
    const isWefts = types.some((type) => type.startsWith("weft:"));
    return passive.includes(op) ? [] : { op, type: types.at(-1) ?? "", name: name.join("::"), isWefts };
  });
}

/** @param stack As the command line names it. */
export function planOf({ hasPassed, stdout, stderr }: PreviewOutput, stack: string | undefined): Plan {
  // Pulumi prints no JSON if it fails before it runs the program.
  const digest = (parsed(stdout) ?? {}) as Digest;
  const said = (severity: string): string[] =>
    (digest.diagnostics ?? []).filter((each) => each.severity === severity).map(({ message }) => message.trim());
  const logged = said("info")
    .filter((message) => message.startsWith(planMarker))
    .map((message) => parsed(message.slice(planMarker.length)) as Notice[] | undefined);
  const notices = logged.flatMap((each) => each ?? []);
  const errors = hasPassed ? [] : said("error");
  if (!hasPassed && errors.length === 0) errors.push(stderr.trim() || stdout.trim() || "`pulumi preview` has failed.");
  if (hasPassed && (logged.length === 0 || logged.includes(undefined))) {
    errors.push("The preview holds no plan of Weft's that can be read. See what `pulumi preview` prints.");
  }

  const resources = resourcesIn(digest);
  const textsOf = (holds: (notice: Notice) => boolean): string[] => notices.filter(holds).map(({ text }) => text);
  const isChange = ({ level, action }: Notice): boolean => level === "info" || action !== undefined;
  return {
    verdict: errors.length > 0 ? "refused" : "healthy",
    stack: stack ?? /^urn:pulumi:(.*?)::/.exec(digest.steps?.[0]?.urn ?? "")?.[1] ?? null,
    hasChanges: resources.length > 0,
    errors,
    changes: notices.filter(isChange).map(({ text, action }) => ({ text, ...action })),
    warnings: [...textsOf((each) => !isChange(each) && !each.isUnchecked), ...said("warning")],
    unchecked: textsOf(({ isUnchecked }) => isUnchecked === true),
    resources,
  };
}
