// The ways in which people run Pulumi. A case uses one of them for its recovery.
import { anotherCheckout, inLab, pulumiCommand, succeeded } from "../e2e/harness";
import type { Case } from "./draw";

type Sections = Record<string, unknown>;

const upWith = (flags: string, sections: Sections, stack?: string) =>
  inLab(pulumiCommand(`up --yes --skip-preview ${flags}`.trim(), sections, stack));

/** These usages also decide how a run meets its fault. */
export function flagsOfFirstRun({ usage }: Case) {
  return usage === "--continue-on-error" || usage === "--parallel 1" ? usage : "";
}

export async function recover({ usage }: Case, sections: Sections) {
  if (usage === "pulumi refresh") {
    succeeded(await inLab(pulumiCommand("refresh --yes --skip-preview --clear-pending-creates", sections)));
  } else if (usage === "--target") {
    // The run may be refused. The promises show whether it has done harm.
    await upWith("--target **:DaemonSet::** --target **:reset --target **-depart", sections);
  } else if (usage === "pulumi stack rename") {
    // A rename moves the stack's file too, so it is done where there is none.
    const cwd = anotherCheckout();
    succeeded(await inLab(["pulumi", "stack", "rename", "renamed", "--stack", "dev"], { cwd }));
    const result = await upWith("", sections, "renamed");
    succeeded(await inLab(["pulumi", "stack", "rename", "dev", "--stack", "renamed"], { cwd }));
    succeeded(result);
  }
  const flags: Partial<Record<Case["usage"], string>> = {
    "--refresh": usage,
    "--replace": "--replace **$kubernetes:** --replace **:remote:Command::** --replace **-wave-*",
    "--continue-on-error": usage,
    "--parallel 1": usage,
  };
  succeeded(await upWith(flags[usage] ?? "", sections));
}
