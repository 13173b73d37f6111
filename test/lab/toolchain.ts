import { existsSync, linkSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { quote } from "shlex";
import { tools } from "./build/conda";
import { kubernetesProvider } from "./build/go";
import { inNamespace } from "./network";
import { cache, checkout, home, state } from "./paths";
import { attempt, findProgram } from "./process";
import { step } from "./progress";
import { gateway } from "./topology";
import { versions } from "./versions";

const bin = join(state, "bin");
const labPulumiHome = join(home, ".pulumi");

/** The environment of `lab exec`. Nothing of the user's own Pulumi, Kubernetes or SSH set-up gets through. */
export const labEnvironment: NodeJS.ProcessEnv = {
  HOME: home,
  PATH: [bin, process.env.PATH].join(delimiter),
  KUBECONFIG: join(home, ".kube/config"),
  SSH_AUTH_SOCK: undefined,
  WEFT_LAB_CACHE: cache,
  PULUMI_HOME: labPulumiHome,
  PULUMI_BACKEND_URL: `file://${home}`,
  // Pulumi.dev.yaml holds the salt for this passphrase, so creating the stack leaves the file as it is.
  PULUMI_CONFIG_PASSPHRASE: "weft-lab",
  PULUMI_SKIP_UPDATE_CHECK: "true",
  PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  PULUMI_IGNORE_AMBIENT_PLUGINS: "true",
};

export const besideNodes = (command: string[]) => inNamespace(gateway, command);

const pluginFile = (pulumiHome: string, name: string, version: string) =>
  join(pulumiHome, "plugins", `resource-${name}-v${version}`, `pulumi-resource-${name}`);

function installedPlugin(name: string, version: string): string | undefined {
  const file = pluginFile(process.env.PULUMI_HOME ?? join(homedir(), ".pulumi"), name, version);
  return existsSync(file) ? file : undefined;
}

/** An official installation has its Node language host beside the engine. */
function installedEngine(): string | undefined {
  const found = findProgram("pulumi");
  const engine = found && realpathSync(found);
  return engine && existsSync(join(dirname(engine), "pulumi-language-nodejs")) ? engine : undefined;
}

function link(target: string, file: string) {
  mkdirSync(dirname(file), { recursive: true });
  symlinkSync(target, file);
}

function installStandIn(source: string, file: string) {
  const command = [
    process.execPath,
    "--require",
    join(checkout, "bin/strip-types.cjs"),
    join(checkout, "test/lab/stand-ins", source),
  ];
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\nexec ${command.map(quote).join(" ")} "$@"\n`, { mode: 0o755 });
}

const kind = (official: unknown) => (official ? "official" : "stand-in");

/** Prefers the official plugin, and returns what it used. */
function installProvider(name: string, version: string): string {
  const official = installedPlugin(name, version);
  const file = pluginFile(labPulumiHome, name, version);
  if (official) link(official, file);
  else installStandIn(`${name}-provider.ts`, file);
  return `${kind(official)} ${name} provider`;
}

const downloadSeconds = 180;

/** Returns nothing on a machine that does not reach Pulumi's downloads. */
async function downloadedPlugin(name: string, version: string): Promise<string | undefined> {
  const pulumiHome = join(cache, "downloaded");
  const file = pluginFile(pulumiHome, name, version);
  const isWhole = () => existsSync(file) && !existsSync(`${dirname(file)}.partial`);
  if (isWhole()) return file;
  const install = [join(await tools.ensure(), "bin/pulumi"), "plugin", "install", "resource", name, version];
  const env = { PULUMI_HOME: pulumiHome, PULUMI_SKIP_UPDATE_CHECK: "true" };
  await step(`Trying to download Pulumi's ${name} provider`, () =>
    attempt(["timeout", String(downloadSeconds), ...install], { env }),
  );
  return isWhole() ? file : undefined;
}

async function findKubernetesProvider(): Promise<string> {
  const version = versions.kubernetesProvider;
  const official =
    installedPlugin("kubernetes", version) ??
    (kubernetesProvider.isBuilt() ? undefined : await downloadedPlugin("kubernetes", version));
  return official ?? join(await kubernetesProvider.ensure(), "pulumi-resource-kubernetes");
}

let finding: Promise<string> | undefined;
export const ensureKubernetesProvider = () => (finding ??= findKubernetesProvider());

/** Puts `pulumi`, `kubectl` and `weft` on the lab's PATH, and returns what it used. */
export async function installToolchain(): Promise<string> {
  link(join(tools.directory, "bin/kubectl"), join(bin, "kubectl"));
  link(join(checkout, "bin/weft.cjs"), join(bin, "weft"));
  link(await ensureKubernetesProvider(), pluginFile(labPulumiHome, "kubernetes", versions.kubernetesProvider));

  const engine = installedEngine();
  if (engine) {
    link(engine, join(bin, "pulumi"));
  } else {
    // A hard link, because the engine looks for its language host beside its real path.
    linkSync(join(tools.directory, "bin/pulumi"), join(bin, "pulumi"));
    installStandIn("language-host.ts", join(bin, "pulumi-language-nodejs"));
  }

  const providers = [
    installProvider("command", versions.commandProvider),
    installProvider("tls", versions.tlsProvider),
  ];
  return [`Pulumi ${engine ? `from ${engine}` : versions.pulumi}`, `${kind(engine)} language host`, ...providers].join(
    ", ",
  );
}
