// Stands in for the `command` provider: local.Command and remote.Command, which really run.
// test/e2e/command-provider.test.ts holds it to the official provider's behaviour.
import { randomBytes } from "node:crypto";
import { credentials } from "@grpc/grpc-js";
import { EngineClient } from "@pulumi/pulumi/proto/engine_grpc_pb";
import { LogRequest, LogSeverity } from "@pulumi/pulumi/proto/engine_pb";
import * as messages from "@pulumi/pulumi/proto/provider_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { type JavaScriptValue, Struct } from "google-protobuf/google/protobuf/struct_pb";
import { versions } from "../versions";
import { changedKeys, describeChanges, serveProvider, unknown } from "./provider";
import { cancelLocal, runLocal } from "./run-local";
import { type RemoteInputs, runRemote } from "./run-remote";
import { engineAddress } from "./serve";
import { type CommandInputs, Transcript } from "./transcript";

type Properties = CommandInputs & Record<string, JavaScriptValue>;

const engine = new EngineClient(engineAddress, credentials.createInsecure());
const read = (struct: Struct | undefined) => (struct?.toJavaScript() ?? {}) as Properties;

async function execute(urn: string, script: string, inputs: Properties) {
  let shown = Promise.resolve();
  const transcript = new Transcript(inputs.logging, (line) => {
    const request = new LogRequest().setUrn(urn).setSeverity(LogSeverity.INFO).setEphemeral(true).setMessage(line);
    shown = shown.then(() => new Promise((resolve) => engine.log(request, () => resolve())));
  });
  try {
    if (urn.includes("command:remote:Command::")) {
      await runRemote(script, inputs as unknown as RemoteInputs, transcript);
    } else {
      await runLocal(script, inputs, transcript);
    }
  } finally {
    await shown;
  }
  return transcript.outputs;
}

async function apply(
  request: messages.CreateRequest | messages.UpdateRequest,
  script: string | undefined,
  inputs: Properties,
  old?: Properties,
) {
  let outputs = { stdout: old?.stdout ?? "", stderr: old?.stderr ?? "" };
  if (request.getPreview()) {
    // The official provider does this to a secret. The stand-in cannot tell one, so it takes the harder case.
    const stdin = inputs.stdin === unknown && inputs.create !== undefined ? { stdin: "" } : {};
    return Struct.fromJavaScript({ ...inputs, ...stdin, stdout: unknown, stderr: unknown });
  }
  if (script !== undefined) outputs = await execute(request.getUrn(), script, inputs);
  return Struct.fromJavaScript({ ...inputs, ...outputs });
}

function diff(request: messages.DiffRequest) {
  const [olds, news] = [read(request.getOlds()), read(request.getNews())];
  const changed = changedKeys(olds, news).filter((key) => key !== "stdout" && key !== "stderr");
  return describeChanges(olds, news, changed, (key) => key === "triggers");
}

serveProvider(versions.commandProvider, {
  diff,
  async create(request: messages.CreateRequest) {
    const inputs = read(request.getProperties());
    const outputs = await apply(request, inputs.create, inputs);
    return new messages.CreateResponse().setId(randomBytes(8).toString("hex")).setProperties(outputs);
  },
  async update(request: messages.UpdateRequest) {
    const inputs = read(request.getNews());
    const outputs = await apply(request, inputs.update ?? inputs.create, inputs, read(request.getOlds()));
    return new messages.UpdateResponse().setProperties(outputs);
  },
  async delete(request: messages.DeleteRequest) {
    const saved = read(request.getProperties());
    if (saved.delete !== undefined) await execute(request.getUrn(), saved.delete, saved);
    return new Empty();
  },
  cancel() {
    cancelLocal();
    return new Empty();
  },
});
process.on("exit", cancelLocal);
