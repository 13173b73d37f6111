// Stands in for the `command` provider: local.Command and remote.Command, which really run.
// test/e2e/command-provider.test.ts holds it to the official provider's behaviour.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { credentials } from "@grpc/grpc-js";
import { EngineClient } from "@pulumi/pulumi/proto/engine_grpc_pb";
import { LogRequest, LogSeverity } from "@pulumi/pulumi/proto/engine_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as messages from "@pulumi/pulumi/proto/provider_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { type JavaScriptValue, Struct } from "google-protobuf/google/protobuf/struct_pb";
import { versions } from "../versions";
import { cancelLocal, runLocal } from "./run-local";
import { type RemoteInputs, runRemote } from "./run-remote";
import { engineAddress, serve } from "./serve";
import { type CommandInputs, Transcript } from "./transcript";

type Properties = CommandInputs & Record<string, JavaScriptValue>;

/** How the engine writes a string that is not known yet. */
const unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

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
  if (request.getPreview()) outputs = { stdout: unknown, stderr: unknown };
  else if (script !== undefined) outputs = await execute(request.getUrn(), script, inputs);
  return Struct.fromJavaScript({ ...inputs, ...outputs });
}

function diff(request: messages.DiffRequest) {
  const { DiffChanges } = messages.DiffResponse;
  const { Kind } = messages.PropertyDiff;
  const [olds, news] = [read(request.getOlds()), read(request.getNews())];
  const changed = Object.keys({ ...olds, ...news }).filter(
    (key) => key !== "stdout" && key !== "stderr" && !isDeepStrictEqual(olds[key], news[key]),
  );
  const response = new messages.DiffResponse().setHasdetaileddiff(true).setDiffsList(changed);
  for (const key of changed) {
    const [update, replace] = !(key in olds)
      ? [Kind.ADD, Kind.ADD_REPLACE]
      : !(key in news)
        ? [Kind.DELETE, Kind.DELETE_REPLACE]
        : [Kind.UPDATE, Kind.UPDATE_REPLACE];
    response.getDetaileddiffMap().set(key, new messages.PropertyDiff().setKind(key === "triggers" ? replace : update));
  }
  return response.setChanges(changed.length > 0 ? DiffChanges.DIFF_SOME : DiffChanges.DIFF_NONE);
}

serve(ResourceProviderService, {
  getPluginInfo: () => new PluginInfo().setVersion(versions.commandProvider),
  // Declining secrets makes the engine unwrap them, and wrap the outputs of the same name again.
  configure: () => new messages.ConfigureResponse().setAcceptsecrets(false).setSupportspreview(true),
  check: (request: messages.CheckRequest) => new messages.CheckResponse().setInputs(request.getNews()),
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
  read: (request: messages.ReadRequest) =>
    new messages.ReadResponse()
      .setId(request.getId())
      .setProperties(request.getProperties())
      .setInputs(request.getInputs()),
  cancel() {
    cancelLocal();
    return new Empty();
  },
});
process.on("exit", cancelLocal);
