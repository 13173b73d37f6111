// `weft check`: tells the diagnosis which networks the cluster runs, runs it, and prints its report.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { type Api, hasStatus } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import { diagnose } from "../../cluster/diagnosis/diagnose";
import { Failure } from "../../cluster/failure";
import { knownNetworksAmong, quirksOf, traitsOf } from "../../components/core/plan/known-networks";
import { conclude, connect } from "../action";
import { Interrupted, type Verdict } from "../exit";
import { paintFor, printJson, printParagraphs } from "../terminal";
import { draw } from "./drawing";
import { type CheckOptions, diagnosisOptionsOf } from "./options";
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
  const given = diagnosisOptionsOf(options);
  const api = await connect(options);
  await requireNamespace(api, given.probe.namespace);
  const { items: daemonSets } = await api.list<V1DaemonSet>(paths.daemonSets());
  const probe = { ...given.probe, ...quirksOf(daemonSets), traits: traitsOf(daemonSets) };
  const context = { api, signal: stopOnSignals(), report: printProgress };
  const diagnosis = await diagnose(context, { ...given, probe });
  const networks = knownNetworksAmong(daemonSets).map(({ title }) => title);
  const report = reportOn(diagnosis, { context: api.context, networks });
  if (options.json) printJson(report);
  else printParagraphs(draw(report, paintFor(process.stdout), options.all ?? false));
  return report.verdict;
}

export const act = (options: CheckOptions): Promise<void> => conclude(options, () => check(options));
