// The start of every run: reads the settings and the cluster, plans, ties the stack to the cluster of its first run, and
// declares the claim and the provider.
import { randomUUID } from "node:crypto";
import { local } from "@pulumi/command";
import { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { Api, hasStatus } from "../../../cluster/api/client";
import { warningOfExpiry } from "../../../cluster/api/id-token";
import { isKubeconfigText, type SelectedContext } from "../../../cluster/api/kubeconfig";
import { readDrift } from "../../../cluster/drift/detect";
import { Failure } from "../../../cluster/failure";
import { agentsAmong, hasPassedAnywhere } from "../../../cluster/state/agents";
import { readServingCertificates } from "../../../cluster/state/api-servers";
import { withStoppedKubelets } from "../../../cluster/state/drained-nodes";
import { type Facts, readFacts, readWorkloadUse } from "../../../cluster/state/facts";
import type { Owner, Part } from "../../../cluster/state/owners";
import { unknownCredential } from "../config/credentials";
import { Diagnostics, settingPath } from "../config/diagnostics";
import { parseSettings } from "../config/section";
import { type CommonSettings, createPlanContext, type PlanContext } from "../plan/context";
import { hostsWithSecrets, type MachineSettings } from "../plan/machines";
import { isClaimed, type Pin, secondStack, wrongCluster } from "../plan/ownership";
import { placeholderCluster, unknownKubeconfigWarning } from "../plan/placeholder-cluster";
import { withPluginConfigMaps } from "../plan/snapshot";
import { allowMissingCredentials } from "../ssh/missing-credentials";
import { awaitArguments, skipUnknown } from "./arguments";
import { credentialSocketFor, inProgram, kubeconfigInput } from "./cluster-access";
import { logNotices, refusal, unknownOutput, valueIfKnown } from "./engine";
import { Graph } from "./graph";
import { type ApiAccess, declareStep, withSource } from "./step";
import { platformProblem } from "./step-command";

/** Lets the plugins among the settings read what they need beyond the facts of every run. */
type Inspect<Settings> = (settings: Settings, api: Api) => Promise<Settings>;

const apiTimeoutMs = 3000;

function remedyFor(error: Failure): string {
  if (hasStatus(error, 401)) return "The cluster rejects these credentials. Renew them, or use another kubeconfig.";
  if (hasStatus(error, 403)) return "Use credentials that may read this; `pulumi up` needs a cluster administrator's.";
  return "Check that `kubectl get nodes` works from here, or set weft:cluster.kubeconfig and weft:cluster.context.";
}

/**
 * Returns the facts, the settings as `inspect` has completed them, and the context that was read.
 * @param isSecret The kubeconfig is secret, and an error must not quote it as a path.
 */
export async function readCluster<Settings extends CommonSettings>(
  settings: Settings,
  inspect: Inspect<Settings> | undefined,
  isSecret: boolean,
): Promise<[Facts, Settings, SelectedContext]> {
  try {
    const api = await Api.connect(settings.cluster, apiTimeoutMs, inProgram);
    const facts = await readFacts(api);
    const isUnproven = agentsAmong(facts.daemonSets, []).some(({ name }) => !hasPassedAnywhere(name, facts.nodes));
    const [drift, nodes, hasWorkloads, configMaps, servingCertificates, inspected] = await Promise.all([
      readDrift(api, facts),
      withStoppedKubelets(api, facts.nodes),
      isUnproven && readWorkloadUse(api),
      withPluginConfigMaps(api, facts),
      settings.cluster.apiEndpoint ? readServingCertificates(api, facts) : undefined,
      inspect?.(settings, api) ?? settings,
    ]);
    return [{ ...facts, drift, nodes, hasWorkloads, configMaps, servingCertificates }, inspected, api.selected];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { kubeconfig } = settings.cluster;
    const reason = isSecret && kubeconfig ? error.message.replaceAll(kubeconfig, "[secret]") : error.message;
    throw refusal([{ path: settingPath("cluster"), reason, remedy: remedyFor(error) }]);
  }
}

/**
 * Returns what the stack pinned on its first run. The Command runs nothing: it ignores changes, and so remembers.
 * @param fresh What a first run pins. Unset in a preview that cannot see the cluster.
 */
async function declarePin(name: string, fresh: Pin | undefined, parent: pulumi.Resource): Promise<Pin | undefined> {
  const stdin = fresh ? JSON.stringify(fresh) : unknownOutput();
  const pin = new local.Command(`${name}-pin`, { stdin }, { parent, ignoreChanges: ["stdin"] });
  const saved = (await valueIfKnown(pin.stdin))?.value;
  return saved ? (JSON.parse(saved) as Pin) : undefined;
}

function ownerWith(pin: Pin | undefined): Owner {
  return { id: pin?.stackId ?? "", stack: `${pulumi.getProject()}/${pulumi.getStack()}` };
}

/** Returns the pin, unless the run is refused. */
async function pinUnlessRefused(
  name: string,
  parent: pulumi.Resource,
  parts: readonly Part[],
  context: PlanContext,
): Promise<Pin> {
  const { facts, diagnostics } = context;
  if (pulumi.runtime.isDryRun()) allowMissingCredentials(diagnostics);
  const { problems } = diagnostics;
  // Reading the pin creates it, and a first run that is refused must not tie the stack to this cluster.
  if (problems.length > 0 && !pulumi.runtime.isDryRun()) throw refusal(problems);
  const fresh: Pin = { clusterUid: facts.uid, server: facts.server, stackId: randomUUID() };
  const pin = (await declarePin(name, fresh, parent)) ?? fresh;
  // On the wrong cluster every other problem would only mislead.
  const misplaced = wrongCluster(pin, facts) ?? secondStack(ownerWith(pin), parts, facts);
  if (misplaced) throw refusal([misplaced]);
  if (problems.length > 0) throw refusal(problems);
  return pin;
}

function declareProvider(
  name: string,
  connection: ApiAccess,
  kubeconfig: pulumi.Input<string>,
  parent: pulumi.Resource,
): Provider {
  const { access, clusterUid } = connection;
  const args = {
    kubeconfig: withSource<string>(connection, kubeconfig),
    context: access.context,
    // Without this, a new address or CA in the kubeconfig would replace every object.
    clusterIdentifier: clusterUid || unknownOutput(),
    enableConfigMapMutable: true,
  };
  return new Provider(name, args, { parent });
}

interface Run<Settings, Plan> {
  readonly schema: z.ZodType<Settings>;
  readonly args: unknown;
  /** What the component manages, which no other stack may. */
  readonly parts: readonly Part[];
  readonly inspect?: Inspect<Settings>;
  readonly plan: (settings: Settings, context: PlanContext) => Plan;
}

/** Declares nothing that writes unless all checks pass. */
export async function openCluster<Settings extends CommonSettings & Partial<MachineSettings>, Plan>(
  name: string,
  parent: pulumi.Resource,
  { schema, args, parts, inspect, plan }: Run<Settings, Plan>,
): Promise<{ readonly graph: Graph; readonly plan: Plan }> {
  // A refusal that came before the program has finished starting would make Node print warnings around it.
  await new Promise((resolve) => parent.urn.apply(resolve));
  const unsupported = platformProblem();
  if (unsupported) throw refusal([unsupported]);
  const given = await awaitArguments(args);
  if (given.problems.length > 0) throw refusal(given.problems);
  const parsed = parseSettings(schema, given.plain);
  if (parsed.problems) throw refusal(parsed.problems);
  const { settings } = parsed;
  const { kubeconfig } = settings.cluster;
  const source = given.kubeconfig;
  const isSecret = isKubeconfigText(kubeconfig ?? "") || (source !== undefined && (await pulumi.isSecret(source)));

  const isKubeconfigUnknown = kubeconfig === unknownCredential;
  const [facts, inspected, selected] = isKubeconfigUnknown
    ? [placeholderCluster(settings.cluster, settings.hosts), settings]
    : await readCluster(settings, inspect, isSecret);
  const providerKubeconfig = kubeconfigInput(kubeconfig, selected);
  const context = { ...createPlanContext(settings, facts), isPreview: pulumi.runtime.isDryRun() };
  const planned = plan(inspected, context);
  context.pods.refuseUnknown(context.diagnostics);
  const pin = await (isKubeconfigUnknown
    ? declarePin(name, undefined, parent)
    : pinUnlessRefused(name, parent, parts, context));

  // What was found in made-up facts is not worth telling.
  const diagnostics = isKubeconfigUnknown ? new Diagnostics() : context.diagnostics;
  skipUnknown(given, diagnostics);
  const warning = selected ? warningOfExpiry(selected) : unknownKubeconfigWarning;
  if (warning) diagnostics.warn(warning);
  logNotices(diagnostics.notices, parent);

  const connection = {
    access: { kubeconfig, context: settings.cluster.context },
    clusterUid: pin?.clusterUid ?? "",
    isSecret,
    source,
    credentialSocket: selected && credentialSocketFor(selected),
  };
  const ownership = { owner: ownerWith(pin), parts };
  const input = isClaimed(ownership.owner, parts, facts) ? undefined : ownership;
  const claim = declareStep(`${name}-claim`, connection, { step: "claim", input, release: ownership }, { parent });
  const provider = declareProvider(name, connection, providerKubeconfig, parent);
  const cluster = {
    ...connection,
    facts,
    isKubeconfigUnknown,
    provider,
    start: claim,
    hostsWithSecrets: hostsWithSecrets(settings),
  };
  return { graph: new Graph(cluster, name, parent), plan: planned };
}
