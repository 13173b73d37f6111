// Stands in for pulumi-language-nodejs. The runner that does the work ships in @pulumi/pulumi; a host only starts it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { LanguageRuntimeService } from "@pulumi/pulumi/proto/language_grpc_pb";
import { GetRequiredPluginsResponse, type RunRequest, RunResponse } from "@pulumi/pulumi/proto/language_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { split } from "shlex";
import { engineAddress, serve } from "./serve";

/** The runner's exit status once it has reported an error to the engine itself. */
const alreadyReported = 32;

async function run(request: RunRequest): Promise<RunResponse> {
  const program = request.getInfo();
  const directory = program?.getProgramDirectory() ?? ".";
  const options = (program?.getOptions()?.toJavaScript() ?? {}) as { typescript?: boolean; nodeargs?: string };
  const flags = Object.entries({
    engine: engineAddress,
    monitor: request.getMonitorAddress(),
    organization: request.getOrganization(),
    project: request.getProject(),
    stack: request.getStack(),
    "root-directory": program?.getRootDirectory(),
    parallel: request.getParallel(),
    pwd: directory,
  }).flatMap(([name, value]) => [`--${name}`, String(value)]);
  if (request.getDryrun()) flags.push("--dry-run");

  const runner = require.resolve("@pulumi/pulumi/cmd/run", { paths: [directory] });
  const child = spawn(
    process.execPath,
    [...split(options.nodeargs ?? ""), runner, ...flags, program?.getEntryPoint() ?? "."],
    {
      cwd: directory,
      stdio: "inherit",
      env: {
        ...process.env,
        PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
        PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
        PULUMI_NODEJS_TYPESCRIPT: String(options.typescript ?? true),
      },
    },
  );
  const [code, signal] = (await once(child, "exit")) as [number | null, string | null];
  const response = new RunResponse();
  if (code === alreadyReported) response.setBail(true);
  else if (code !== 0) response.setError(`Program exited with ${signal ?? `non-zero exit code: ${code}`}`);
  return response;
}

serve(LanguageRuntimeService, {
  run,
  getPluginInfo: () => new PluginInfo(),
  getRequiredPlugins: () => new GetRequiredPluginsResponse(),
});
