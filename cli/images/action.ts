import type { Access } from "../../cluster/api/kubeconfig";
import { Failure } from "../../cluster/failure";
import { readFacts } from "../../cluster/state/facts";
import { inspectStack } from "../../components/cluster-network/inspect";
import type { StackSettings } from "../../components/cluster-network/settings";
import { placeholderCluster } from "../../components/core/plan/placeholder-cluster";
import { withPluginConfigMaps } from "../../components/core/plan/snapshot";
import { conclude, connect } from "../action";
import type { CommonOptions } from "../command";
import { Unreachable, type Verdict } from "../exit";
import { readStackFile, type StackChoice } from "../stack-file";
import { paintFor, printJson } from "../terminal";
import { type Needs, needsOf } from "./needs";
import { readSettings } from "./settings";

export type ImagesOptions = CommonOptions & StackChoice & Access & { readonly kubernetes?: string };

const notListed = ["the runtime's pause image", "CoreDNS", "the control plane", "what another tool installs"];

/** Three words a line and nothing else, for `while read`. */
function rowsOf({ images, plugins }: Needs): string {
  const width = Math.max(...images.map(({ source }) => source.length));
  return [
    ...images.map(({ source, image }) => `image   ${source.padEnd(width)}  ${image}\n`),
    ...plugins.map(({ name, version }) => `plugin  ${name.padEnd(width)}  ${version}\n`),
  ].join("");
}

function printNotes({ pullSecrets }: Needs, unread: readonly string[]): void {
  const paint = paintFor(process.stderr);
  const secrets = pullSecrets.map(({ namespace, name }) => `${namespace}/${name}`).join(", ");
  const notes = [
    ...(secrets ? [`These pull secrets must exist: ${secrets}.`] : []),
    paint("dim", `Not Weft's, and so not listed: ${notListed.join(", ")}.`),
    ...unread.map((what) => paint("yellow", `Not read: ${what}. The list may be wrong.`)),
  ];
  process.stderr.write(`${notes.join("\n")}\n`);
}

async function needsOnCluster(settings: StackSettings, access: Access): Promise<Needs> {
  const api = await connect(access).catch((error: unknown) => {
    if (!(error instanceof Unreachable)) throw error;
    throw new Unreachable(
      `${error.message}\nFor a cluster that does not exist yet, give --kubernetes with its version.`,
    );
  });
  const facts = await readFacts(api);
  const [inspected, configMaps] = await Promise.all([inspectStack(settings, api), withPluginConfigMaps(api, facts)]);
  return needsOf(inspected, { ...facts, configMaps });
}

function needsOfNewCluster(settings: StackSettings, kubernetes: string): Needs {
  if (!/^v?1\.\d+\.\d+$/.test(kubernetes)) throw new Failure("--kubernetes takes a whole version, like v1.34.3.");
  return needsOf(settings, placeholderCluster(settings.cluster, [], kubernetes));
}

async function listImages(options: ImagesOptions): Promise<Verdict> {
  const { kubernetes } = options;
  const { settings, access, unread } = readSettings(readStackFile(options), options);
  const needs =
    kubernetes === undefined ? await needsOnCluster(settings, access) : needsOfNewCluster(settings, kubernetes);
  const verdict = unread.length > 0 ? "incomplete" : "healthy";
  if (options.json) {
    printJson({ verdict, ...needs, notListed, unread });
  } else {
    process.stdout.write(rowsOf(needs));
    printNotes(needs, unread);
  }
  return verdict;
}

export const act = (options: ImagesOptions): Promise<void> => conclude(options, () => listImages(options));
