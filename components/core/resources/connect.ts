import { randomUUID } from "node:crypto";
import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { Api, hasStatus } from "../../../cluster/api/client";
import { isKubeconfigText } from "../../../cluster/api/kubeconfig";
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
import { type CommonSettings, type PlanContext, createPlanContext } from "../plan/context";
import { hostsWithSecrets, type MachineSettings } from "../plan/machines";
import { isClaimed, type Pin, secondStack, wrongCluster } from "../plan/ownership";
import { allowMissingCredentials } from "../ssh/missing-credentials";
import { awaitArguments, skipUnknown } from "./arguments";
import { refusal, unknownOutput, valueIfKnown } from "./engine";
import { placeholderCluster, unknownKubeconfigWarning } from "./placeholder-cluster";
import { declareProvider } from "./provider";
import { type ApiAccess, declareStep } from "./step";

/** Reads what one part needs to know beyond the facts that every run reads. */
export type Inspector<Settings> = (settings: Settings, api: Api, facts: Facts) => Promise<Partial<Facts>>;

const apiTimeoutMs = 3000;

function remedyFor(error: Failure): string {
  if (hasStatus(error, 401)) return "The cluster rejects these credentials. Renew them, or use another kubeconfig.";
  if (hasStatus(error, 403)) return "Use credentials that may read this; `pulumi up` needs a cluster administrator's.";
  return "Check that `kubectl get nodes` works from here, or set weft:cluster.kubeconfig and weft:cluster.context.";
}

/** @param isSecret The kubeconfig is, though it may be taken for a path. */
export async function readCluster<Settings extends CommonSettings>(
  settings: Settings,
  inspect: Inspector<Settings> | undefined,
  isSecret: boolean,
): Promise<Facts> {
  try {
    const api = await Api.connect(settings.cluster, apiTimeoutMs);
    const facts = await readFacts(api);
    const isUnproven = agentsAmong(facts.daemonSets, []).some(({ name }) => !hasPassedAnywhere(name, facts.nodes));
    const [drift, nodes, hasWorkloads, more, servingCertificates] = await Promise.all([
      readDrift(api, facts),
      withStoppedKubelets(api, facts.nodes),
      isUnproven && readWorkloadUse(api),
      inspect?.(settings, api, facts),
      settings.cluster.apiEndpoint ? readServingCertificates(facts) : undefined,
    ]);
    return { ...facts, drift, nodes, hasWorkloads, ...more, ...(servingCertificates && { servingCertificates }) };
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
export async function declarePin(
  name: string,
  fresh: Pin | undefined,
  parent: pulumi.Resource,
): Promise<Pin | undefined> {
  const stdin = fresh ? JSON.stringify(fresh) : unknownOutput();
  const pin = new local.Command(`${name}-pin`, { stdin }, { parent, ignoreChanges: ["stdin"] });
  const saved = (await valueIfKnown(pin.stdin))?.value;
  return saved ? (JSON.parse(saved) as Pin) : undefined;
}

export async function readPin(name: string, facts: Facts, parent: pulumi.Resource): Promise<Pin> {
  const fresh: Pin = { clusterUid: facts.uid, server: facts.server, stackId: randomUUID() };
  return (await declarePin(name, fresh, parent)) ?? fresh;
}

/** A cluster that has passed the checks, and is this stack's to write to. */
export interface ClusterConnection extends ApiAccess {
  /** As it was at the start of the run. */
  readonly facts: Facts;
  /** This is a preview that does not know the kubeconfig. The facts are made up, so nothing from them may show. */
  readonly isKubeconfigUnknown: boolean;
  readonly provider: pulumi.ProviderResource;
  /** Everything that writes depends on this. */
  readonly start: pulumi.Resource;
  /** By name. */
  readonly hostsWithSecrets: ReadonlySet<string>;
}

/** A component's share of a run that has been checked as a whole. */
export class Planned<Plan> {
  constructor(
    readonly target: ClusterConnection,
    readonly plan: Plan,
  ) {}
}

interface Opening<Settings, Plan> {
  readonly schema: z.ZodType<Settings>;
  readonly args: unknown;
  /** What the component manages, which no other stack may. */
  readonly parts: readonly Part[];
  readonly inspect?: Inspector<Settings>;
  readonly plan: (settings: Settings, context: PlanContext) => Plan;
}

function ownerWith(pin: Pin | undefined): Owner {
  return { id: pin?.stackId ?? "", stack: `${pulumi.getProject()}/${pulumi.getStack()}` };
}

/** Returns the pin, unless the run is refused. */
async function admit(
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
  const pin = await readPin(name, facts, parent);
  // On the wrong cluster every other finding would only mislead.
  const misplaced = wrongCluster(pin, facts) ?? secondStack(ownerWith(pin), parts, facts);
  if (misplaced) throw refusal([misplaced]);
  if (problems.length > 0) throw refusal(problems);
  return pin;
}

/** The start of every run: config, facts, checks. It declares nothing that writes unless all of them pass. */
export async function openCluster<Settings extends CommonSettings & Partial<MachineSettings>, Plan>(
  name: string,
  parent: pulumi.Resource,
  { schema, args, parts, inspect, plan }: Opening<Settings, Plan>,
): Promise<Planned<Plan>> {
  // A refusal that came before the program has finished starting would make Node print warnings around it.
  await new Promise((resolve) => parent.urn.apply(resolve));
  const given = await awaitArguments(args);
  if (given.problems.length > 0) throw refusal(given.problems);
  const parsed = parseSettings(schema, given.plain);
  if (parsed.problems) throw refusal(parsed.problems);
  const { settings } = parsed;
  const { kubeconfig } = settings.cluster;
  const source = given.kubeconfig;
  const isSecret = isKubeconfigText(kubeconfig ?? "") || (source !== undefined && (await pulumi.isSecret(source)));

  const isKubeconfigUnknown = kubeconfig === unknownCredential;
  const facts = isKubeconfigUnknown
    ? placeholderCluster(settings.cluster, settings.hosts)
    : await readCluster(settings, inspect, isSecret);
  const context = { ...createPlanContext(settings, facts), isPreview: pulumi.runtime.isDryRun() };
  const planned = plan(settings, context);
  const pin = await (isKubeconfigUnknown ? declarePin(name, undefined, parent) : admit(name, parent, parts, context));

  // What was found in made-up facts is not worth telling.
  const diagnostics = isKubeconfigUnknown ? new Diagnostics() : context.diagnostics;
  skipUnknown(given, diagnostics);
  if (isKubeconfigUnknown) diagnostics.warn(unknownKubeconfigWarning);
  for (const { level, text } of diagnostics.notices) {
    void (level === "info" ? pulumi.log.info : pulumi.log.warn)(text, parent);
  }

  const connection = {
    access: { kubeconfig, context: settings.cluster.context },
    clusterUid: pin?.clusterUid ?? "",
    isSecret,
    source,
  };
  const terms = { owner: ownerWith(pin), parts };
  const input = isClaimed(terms.owner, parts, facts) ? undefined : terms;
  const claim = declareStep(`${name}-claim`, connection, { step: "claim", input, release: terms }, { parent });
  const provider = declareProvider(name, connection, parent);
  return new Planned(
    { ...connection, facts, isKubeconfigUnknown, provider, start: claim, hostsWithSecrets: hostsWithSecrets(settings) },
    planned,
  );
}
