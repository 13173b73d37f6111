// The process behind every local Command: the step's name is its last argument, and a StepRequest its input.
// The Kubernetes provider may also run it, as a credential plugin.
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { Api, type StepContext } from "../api/client";
import type { Issuer } from "../api/credential-plugin";
import type * as Sharing from "../api/credential-socket";
import type * as ForProvider from "../api/provider-kubeconfig";
import { Failure } from "../failure";
import { readClusterUid } from "../state/facts";
import { loadStep, type StepName, type StepRequest } from "./index";

/** Outlasts the restart of an API server. */
const apiTimeoutMs = 60_000;
const parentCheckMs = 200;
const credentialVerb: typeof ForProvider.credentialVerb = "credential";

/** For the code of credential plugins, which most steps do not need and should not wait for. */
const load = createRequire(__filename);

function fromProgram(...args: Parameters<typeof Sharing.fromProgram>): Issuer {
  let issuer: Issuer | undefined;
  return (plugin, rejected) => {
    issuer ??= (load("../api/credential-socket") as typeof Sharing).fromProgram(...args);
    return issuer(plugin, rejected);
  };
}

/** A cancelled or killed Pulumi sends its steps no signal. A step sees only a new parent process and closed pipes. */
function stopWithPulumi(): AbortSignal {
  const stop = new AbortController();
  const interrupt = (): void => stop.abort(new Failure("The step was interrupted."));
  const parent = process.ppid;
  setInterval(() => process.ppid !== parent && interrupt(), parentCheckMs).unref();
  for (const stream of [process.stdout, process.stderr]) stream.on("error", interrupt);
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  return stop.signal;
}

async function connect(name: StepName, { access, clusterUid, credentialSocket }: StepRequest): Promise<Api> {
  // A release has the input of an earlier run, whose socket is gone. Only its output stays out of state.
  const api = await (name === "release"
    ? Api.connect(access, 0, fromProgram(undefined, console.log))
    : Api.connect(access, apiTimeoutMs, fromProgram(credentialSocket)));
  // Someone may have switched contexts since the program made its checks.
  if ((await readClusterUid(api)) !== clusterUid) {
    throw new Failure(`${api.server} is not the cluster that this stack manages.`);
  }
  return api;
}

function unlessInterrupted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason as Error);
    if (signal.aborted) stop();
    signal.addEventListener("abort", stop);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
  });
}

async function runStep(name: StepName, request: StepRequest, signal: AbortSignal): Promise<void> {
  const step = loadStep(name) as (context: StepContext, input: unknown) => Promise<void>;
  let api: Api;
  try {
    // A credential plugin may wait for a login that nobody is left to make.
    api = await unlessInterrupted(connect(name, request), signal);
  } catch (error) {
    // `pulumi destroy` must be able to forget a cluster that is gone.
    if (name !== "release" || signal.aborted || !(error instanceof Failure)) throw error;
    console.log(`The cluster was not told: ${error.message}`);
    return;
  }
  await step({ api, signal, report: (line) => console.log(line) }, request.inputs[name]);
}

async function main(name: StepName): Promise<void> {
  const signal = stopWithPulumi();
  const request = JSON.parse(await text(process.stdin)) as StepRequest;
  await runStep(name, request, signal).catch((error: unknown) => {
    throw error instanceof Failure && request.afterword ? new Failure(`${error.message}\n${request.afterword}`) : error;
  });
}

function start(verb: string | undefined): Promise<void> {
  if (verb !== credentialVerb) return main(verb as StepName);
  return (load("../api/provider-kubeconfig") as typeof ForProvider).printCredential();
}

function exit(status: number, message = ""): void {
  // Watches are still open, so the process would not end by itself; and output to a pipe is not written at once.
  process.stdout.write("", () => process.stderr.write(message, () => process.exit(status)));
}

start(process.argv.at(-1)).then(
  () => exit(0),
  (error: unknown) => exit(1, `\n${error instanceof Failure ? error.message : String((error as Error).stack)}\n`),
);
