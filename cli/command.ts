// Options and help for all subcommands. Each `command.ts` loads its `action.ts` only when called, so --help is fast.
import { Command } from "commander";
import { exitCodes, type Verdict } from "./exit";

export interface CommonOptions {
  readonly json?: boolean;
}

/** @param meanings The subcommand's exit codes, as `--help` explains them. */
export function command(name: string, summary: string, meanings: Partial<Record<Verdict, string>>): Command {
  const codes = Object.entries(exitCodes).flatMap(([verdict, code]) => {
    const meaning = meanings[verdict as Verdict];
    return meaning ? [`  ${code}  ${meaning}`] : [];
  });
  return new Command(name)
    .description(summary)
    .option("--json", "print one JSON document")
    .addHelpText("after", `\nExit codes:\n${codes.join("\n")}`);
}

export function withCluster(base: Command): Command {
  return base
    .option("--kubeconfig <file>", "default: $KUBECONFIG, then ~/.kube/config")
    .option("--context <name>", "default: the kubeconfig's current context");
}
