import type { V1DaemonSet } from "@kubernetes/client-node";
import { type Api, hasStatus } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import { diagnose } from "../../cluster/diagnosis/diagnose";
import { Failure } from "../../cluster/failure";
import { quirksOf } from "../../components/core/plan/known-networks";
import { conclude } from "../conclude";
import { connect } from "../connect";
import { Interrupted, type Verdict } from "../exit";
import { paintFor, printJson, printParagraphs } from "../terminal";
import { draw } from "./drawing";
import { networkNames, traitsOf } from "./networks";
import { type CheckOptions, termsOf } from "./options";
import { reportOn } from "./report";

function printProgress(line: string): void {
  process.stderr.write(`weft: ${line}\n`);
}

/** A second Ctrl-C does not cut the clean-up short, because npm forwards the first, which then arrives twice. */
function stopOnSignals(): AbortSignal {
  const stop = new AbortController();
  // The terminal may be gone, and the clean-up must still end.
  process.stderr.on("error", () => undefined);
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => {
      if (!stop.signal.aborted) printProgress("removing the check's pods");
      stop.abort(new Interrupted("The check was interrupted."));
    });
  }
  return stop.signal;
}

async function requireNamespace(api: Api, name: string): Promise<void> {
  await api.get(paths.namespaces(name)).catch((error: unknown) => {
    if (hasStatus(error, 404)) throw new Failure(`--namespace "${name}": The cluster has no such namespace.`);
    if (!hasStatus(error, 403)) throw error;
  });
}

async function check(options: CheckOptions): Promise<Verdict> {
  const diagnosisOptions = termsOf(options);
  const api = await connect(options);
  await requireNamespace(api, diagnosisOptions.probe.namespace);
  const { items: daemonSets } = await api.list<V1DaemonSet>(paths.daemonSets());
  const diagnosis = await diagnose(
    { api, signal: stopOnSignals(), report: printProgress },
    {
      ...diagnosisOptions,
      probe: { ...diagnosisOptions.probe, ...quirksOf(daemonSets) },
      network: traitsOf(daemonSets),
    },
  );
  const report = reportOn(diagnosis, { context: api.context, networks: networkNames(daemonSets) });
  if (options.json) printJson(report);
  else printParagraphs(draw(report, paintFor(process.stdout), options.all ?? false));
  return report.verdict;
}

export const act = (options: CheckOptions): Promise<void> => conclude(options, () => check(options));
