import type { Api } from "../../cluster/api/client";
import type { Access } from "../../cluster/api/kubeconfig";
import { conclude, connect } from "../action";
import type { CommonOptions } from "../command";
import { Unreachable, type Verdict } from "../exit";
import { paintFor, printJson, printParagraphs } from "../terminal";
import { draw } from "./drawing";
import { reportOn, type StatusReport } from "./report";
import { readSnapshot } from "./snapshot";

export interface StatusOptions extends CommonOptions, Access {
  readonly all?: boolean;
}

async function readReport(api: Api): Promise<StatusReport> {
  try {
    return reportOn(await readSnapshot(api));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new Unreachable(
      `One of Weft's records is no longer JSON: ${error.message}\n` +
        "Look for an edit in kube-system's ConfigMaps weft-*, and in the DaemonSets' annotation weft/settings.",
    );
  }
}

async function status(options: StatusOptions): Promise<Verdict> {
  const report = await readReport(await connect(options));
  if (options.json) printJson(report);
  else printParagraphs(draw(report, paintFor(process.stdout), options.all ?? false));
  return report.verdict;
}

export const act = (options: StatusOptions): Promise<void> => conclude(options, () => status(options));
