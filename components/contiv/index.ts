import type { remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { PrivateKey } from "@pulumi/tls/privateKey";
import { SelfSignedCert } from "@pulumi/tls/selfSignedCert";
import type { z } from "zod";
import type { Readiness } from "../../cluster/steps/readiness";
import type { machinesShape } from "../core/plan/machines";
import { definePlugin } from "../core/plugin";
import { declareAgent } from "../core/resources/agent";
import { Planned } from "../core/resources/connect";
import { credentialInput, unknownOutput } from "../core/resources/engine";
import { declareObject, declareTlsSecret, type Placement, type TlsSecret } from "../core/resources/kubernetes";
import { declareHostCommand } from "../core/resources/remote-command";
import { type AgentArgs, AgentComponent } from "../core/resources/standalone";
import { declareStep } from "../core/resources/step";
import type { AgentPlan } from "../core/rollout/plan";
import { type CertificatePlan, commonName } from "./certificate";
import { loginAfter } from "./failover";
import { inspectContiv } from "./inspect";
import { places } from "./names";
import type { NetctlStep } from "./netctl";
import { type ContivPlan, planContiv } from "./plan";
import { contivSchema, type ContivSettings, contivShape } from "./settings";

function issue(
  name: string,
  { target, plan }: Planned<Extract<CertificatePlan, { source: "issued" }>>,
  parent: pulumi.Resource,
): Pick<TlsSecret, "cert" | "key"> {
  const { edition, due, key, validDays, dnsNames, ipAddresses } = plan;
  const first = new PrivateKey(name, { algorithm: "RSA", rsaBits: 2048 }, { parent });
  const privateKeyPem = key === undefined ? first.privateKeyPem : pulumi.secret(key);
  const args = {
    privateKeyPem,
    // The edition makes each renewal a new certificate.
    subject: { commonName, organizationalUnit: edition },
    dnsNames: target.isKubeconfigUnknown ? unknownOutput() : dnsNames,
    ipAddresses: target.isKubeconfigUnknown ? unknownOutput() : ipAddresses,
    validityPeriodHours: validDays * 24,
    allowedUses: ["digital_signature", "key_encipherment", "server_auth"],
  };
  const { certPem } = new SelfSignedCert(name, args, { parent, ignoreChanges: due ? [] : Object.keys(args) });
  return { cert: certPem, key: privateKeyPem };
}

function declareSecret(
  name: string,
  { target, plan }: Planned<CertificatePlan>,
  placement: Placement,
): pulumi.Resource[] {
  if (plan.source === "kept") return [];
  const { cert, key } =
    plan.source === "given"
      ? { cert: credentialInput(plan.cert), key: credentialInput(plan.key) }
      : issue(name, new Planned(target, plan), placement.parent);
  return [declareTlsSecret(name, { ...places.secret, cert, key, due: plan.due }, target, placement)];
}

/** Declares all of Contiv in its order. Returns what comes last. */
export function declareContiv(
  name: string,
  { target, plan }: Planned<ContivPlan>,
  parent: pulumi.Resource,
): pulumi.Resource[] {
  const { work, record } = plan.netctl;
  const agent = (key: string, own: AgentPlan, after: pulumi.Resource[]): pulumi.Resource[] =>
    declareAgent(`${name}-${key}`, new Planned(target, own), parent, after);
  const wait = (
    key: string,
    own: Readiness | undefined,
    dependsOn: pulumi.Resource[],
    restart?: pulumi.Output<boolean>,
  ): pulumi.CustomResource => {
    const input = own && restart ? restart.apply((due) => ({ ...own, restart: due })) : own;
    return declareStep(`${name}-${key}`, target, { step: "awaitAgents", input }, { parent, dependsOn });
  };
  const netctl = (step: NetctlStep, previous: pulumi.CustomResource): remote.Command => {
    const script = work?.scripts[step];
    const due = work && script && { script, login: loginAfter(previous, work.logins) };
    return declareHostCommand(`${name}:${step}`, target, due, { parent, dependsOn: [previous] });
  };

  const fitness = { step: "checkFitness", input: plan.check } as const;
  const check = declareStep(`${name}-check`, target, fitness, { parent, dependsOn: target.start });
  // One after the other, so that two rollouts never have different nodes down at once.
  const base = wait(
    "base-ready",
    plan.waits?.base,
    agent("ovs", plan.ovs, agent("etcd-proxy", plan.etcdProxy, [check])),
  );
  const secret = declareSecret(`${name}-proxy`, new Planned(target, plan.certificate), { parent, after: [check] });
  const netmaster = wait(
    "netmaster-ready",
    plan.waits?.netmaster,
    agent("netmaster", plan.netmaster, [base, ...secret]),
  );

  const mode = netctl("mode", netctl("netmaster", netmaster));
  const hasChanged = work && mode.stdout.apply((said) => said.includes("changed the forwarding mode"));
  // A netmaster that takes the lead reports the mode in which it started.
  const isStale = hasChanged?.apply((changed) => changed || plan.isNewMode);
  const infra = netctl("contivh1", wait("netmaster-restart", work && plan.waits?.netmaster, [mode], isStale));

  const hasNewPods = plan.isNewMode || plan.netplugin.install?.action === "create";
  const restart = hasNewPods ? undefined : hasChanged;
  const netplugin = wait(
    "netplugin-ready",
    plan.waits?.netplugin,
    agent("netplugin", plan.netplugin, [infra]),
    restart,
  );
  const networks = netctl("networks", netctl("default-net", netplugin));
  return [declareObject(`${name}-record`, record, target, { parent, after: [networks] })];
}

export type ContivArgs = AgentArgs<z.input<typeof contivSchema> & z.input<z.ZodObject<typeof machinesShape>>>;

/** Contiv 1.2.1 with its networks. It is legacy: upstream stopped in 2019. Succeeds once traffic flows on every node. */
export class Contiv extends AgentComponent<ContivSettings, ContivPlan> {
  constructor(name: string, args: ContivArgs | Planned<ContivPlan>, opts?: pulumi.ComponentResourceOptions) {
    const kind = { part: "network", schema: contivSchema, plan: planContiv, inspect: inspectContiv } as const;
    super({ type: "weft:index:Contiv", declare: declareContiv, worksOnHosts: true, ...kind }, name, args, opts);
  }
}

export const contiv = definePlugin({
  name: "contiv",
  shape: contivShape,
  suppliedKeys: ["proxy"],
  inspect: inspectContiv,
  plan: planContiv,
  Component: Contiv,
});
