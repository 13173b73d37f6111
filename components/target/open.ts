import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { isKubeconfigText } from "../../cluster/api/kubeconfig";
import type { Facts } from "../../cluster/facts";
import type { Owner, Part } from "../../cluster/owners";
import { isClaimed, type Pin, secondStack, wrongCluster } from "../checks/ownership";
import { type CommonSettings, type Survey, surveyCluster } from "../checks/survey";
import { unknownCredential } from "../config/credentials";
import { Findings } from "../config/findings";
import { parseSettings } from "../config/section";
import { excuseLacks } from "../remote/lacks";
import { hostsWithSecrets, type MachineSettings } from "../remote/machines";
import { awaitArguments, skipUnknown } from "./arguments";
import { declarePin, readPin } from "./pin";
import { declareProvider } from "./provider";
import { type Inspector, readCluster } from "./read";
import { refusal } from "./run-error";
import { type Connection, declareStep } from "./step";
import { newCluster, unseenWarning } from "./unseen";

export type { Inspector };

/** A cluster that has passed the checks, and is this stack's to write to. */
export interface Target extends Connection {
  /** As it was at the start of the run. */
  readonly facts: Facts;
  /** This is a preview that does not know the kubeconfig. The facts are made up, so nothing from them may show. */
  readonly isUnseen: boolean;
  readonly provider: pulumi.ProviderResource;
  /** Everything that writes depends on this. */
  readonly start: pulumi.Resource;
  /** By name. */
  readonly hostsWithSecrets: ReadonlySet<string>;
}

/** A component's share of a run that has been checked as a whole. */
export class Planned<Plan> {
  constructor(
    readonly target: Target,
    readonly plan: Plan,
  ) {}
}

interface Opening<Settings, Plan> {
  readonly schema: z.ZodType<Settings>;
  readonly args: unknown;
  /** What the component manages, which no other stack may. */
  readonly parts: readonly Part[];
  readonly inspect?: Inspector<Settings>;
  readonly plan: (settings: Settings, survey: Survey) => Plan;
}

function ownerWith(pin: Pin | undefined): Owner {
  return { id: pin?.stackId ?? "", stack: `${pulumi.getProject()}/${pulumi.getStack()}` };
}

/** Returns the pin, unless the run is refused. */
async function admit(name: string, parent: pulumi.Resource, parts: readonly Part[], survey: Survey): Promise<Pin> {
  const { facts, findings } = survey;
  if (pulumi.runtime.isDryRun()) excuseLacks(findings);
  const { problems } = findings;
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
  const { kubeconfig, context } = settings.cluster;
  const source = given.kubeconfig;
  const isSecret = isKubeconfigText(kubeconfig ?? "") || (source !== undefined && (await pulumi.isSecret(source)));

  const isUnseen = kubeconfig === unknownCredential;
  const facts = isUnseen
    ? newCluster(settings.cluster, settings.hosts)
    : await readCluster(settings, inspect, isSecret);
  const survey = { ...surveyCluster(settings, facts), isPreview: pulumi.runtime.isDryRun() };
  const planned = plan(settings, survey);
  const pin = await (isUnseen ? declarePin(name, undefined, parent) : admit(name, parent, parts, survey));

  // What was found in made-up facts is not worth telling.
  const findings = isUnseen ? new Findings() : survey.findings;
  skipUnknown(given, findings);
  if (isUnseen) findings.warn(unseenWarning);
  for (const { level, text } of findings.notices) {
    void (level === "info" ? pulumi.log.info : pulumi.log.warn)(text, parent);
  }

  const connection = { access: { kubeconfig, context }, clusterUid: pin?.clusterUid ?? "", isSecret, source };
  const terms = { owner: ownerWith(pin), parts };
  const input = isClaimed(terms.owner, parts, facts) ? undefined : terms;
  const claim = declareStep(`${name}-claim`, connection, { step: "claim", input, release: terms }, { parent });
  const provider = declareProvider(name, connection, parent);
  return new Planned(
    { ...connection, facts, isUnseen, provider, start: claim, hostsWithSecrets: hostsWithSecrets(settings) },
    planned,
  );
}
