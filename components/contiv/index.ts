import type { local, remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { PrivateKey } from "@pulumi/tls/privateKey";
import { SelfSignedCert } from "@pulumi/tls/selfSignedCert";
import type { z } from "zod";
import type { Readiness } from "../../cluster/steps/readiness";
import { definePlugin } from "../core/contract/plugin";
import { type AgentArgs, runPluginAlone } from "../core/contract/standalone";
import { machinesShape } from "../core/plan/machines";
import { declareDaemonSet, declareInstall, declarePrerequisites, declareRollout } from "../core/resources/agent";
import { Unrecorded } from "../core/resources/arguments";
import { credentialInput, unknownOutput } from "../core/resources/engine";
import type { After, Graph } from "../core/resources/graph";
import type { TlsSecret } from "../core/resources/kubernetes";
import type { Rollouts } from "../core/resources/outputs";
import type { AgentPlan } from "../core/rollout/plan";
import { type CertificatePlan, commonName } from "./certificate";
import { loginAfter } from "./failover";
import { contivInspection } from "./inspect";
import { places } from "./names";
import type { NetctlStep } from "./netctl";
import { type ContivPlan, planContiv } from "./plan";
import { type contivSchema, contivShape } from "./settings";

export type ContivArgs = AgentArgs<z.input<typeof contivSchema> & z.input<z.ZodObject<typeof machinesShape>>>;

const type = "weft:index:Contiv";

function issue(graph: Graph, plan: Extract<CertificatePlan, { source: "issued" }>): Pick<TlsSecret, "cert" | "key"> {
  const { identity, due, key, validDays, dnsNames, ipAddresses } = plan;
  const { name, parent, cluster } = graph;
  const first = new PrivateKey(name, { algorithm: "RSA", rsaBits: 2048 }, { parent });
  const privateKeyPem = key === undefined ? first.privateKeyPem : pulumi.secret(key);
  const args = {
    privateKeyPem,
    // The identity makes each renewal a new certificate.
    subject: { commonName, organizationalUnit: identity },
    dnsNames: cluster.isKubeconfigUnknown ? unknownOutput() : dnsNames,
    ipAddresses: cluster.isKubeconfigUnknown ? unknownOutput() : ipAddresses,
    validityPeriodHours: validDays * 24,
    allowedUses: ["digital_signature", "key_encipherment", "server_auth"],
  };
  const { certPem } = new SelfSignedCert(name, args, { parent, ignoreChanges: due ? [] : Object.keys(args) });
  return { cert: certPem, key: privateKeyPem };
}

/** The Secret with the auth proxy's certificate. */
function declareSecret(graph: Graph, plan: CertificatePlan, after: After): After {
  if (plan.source === "kept") return undefined;
  const { cert, key } =
    plan.source === "given" ? { cert: credentialInput(plan.cert), key: credentialInput(plan.key) } : issue(graph, plan);
  return graph.tlsSecret("", { ...places.secret, cert, key, due: plan.due }, after);
}

/** The etcd proxy, Open vSwitch, netmaster, the forwarding mode, `contivh1`, netplugin, and last the pods' networks. */
function declareContiv(graph: Graph, plan: ContivPlan): After {
  const { work, record } = plan.netctl;
  const agent = (key: string, own: AgentPlan, after: After): After => {
    const named = graph.prefixed(key);
    const install = declareInstall(named, own, declarePrerequisites(named, own, after));
    return declareDaemonSet(named, own, declareRollout(named, own, install));
  };
  const wait = (
    key: string,
    own: Readiness | undefined,
    after: After,
    restart?: pulumi.Output<boolean>,
  ): local.Command => {
    const input = own && restart ? restart.apply((due) => ({ ...own, restart: due })) : own;
    return graph.step(key, { step: "awaitAgents", input }, after);
  };
  const netctl = (step: NetctlStep, previous: pulumi.CustomResource): remote.Command => {
    const script = work?.scripts[step];
    const due = work && script && { script, login: loginAfter(previous, work.logins) };
    return graph.hostCommand(`:${step}`, due, previous);
  };

  const check = graph.step("check", { step: "checkFitness", input: plan.check });
  // One agent after the other, so that two rollouts never have different nodes down at once.
  const etcdProxy = agent("etcd-proxy", plan.etcdProxy, check);
  const base = wait("base-ready", plan.waits?.base, agent("ovs", plan.ovs, etcdProxy));
  const secret = declareSecret(graph.prefixed("proxy"), plan.certificate, check);
  const netmaster = wait("netmaster-ready", plan.waits?.netmaster, agent("netmaster", plan.netmaster, [base, secret]));

  const mode = netctl("mode", netctl("netmaster", netmaster));
  const hasChanged = work && mode.stdout.apply((stdout) => stdout.includes("changed the forwarding mode"));
  // A netmaster that takes the lead reports the mode in which it started.
  const isStale = hasChanged?.apply((changed) => changed || plan.isNewMode);
  const infra = netctl("contivh1", wait("netmaster-restart", work && plan.waits?.netmaster, mode, isStale));

  const hasNewPods = plan.isNewMode || plan.netplugin.install?.action === "create";
  const restart = hasNewPods ? undefined : hasChanged;
  const netplugin = wait("netplugin-ready", plan.waits?.netplugin, agent("netplugin", plan.netplugin, infra), restart);
  const networks = netctl("networks", netctl("default-net", netplugin));
  return graph.object("record", record, networks);
}

/** Contiv 1.2.1 with its networks. It is legacy: upstream stopped in 2019. Succeeds once traffic flows on every node. */
export class Contiv extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  static readonly plugin = definePlugin({
    name: "contiv",
    shape: contivShape,
    suppliedKeys: ["proxy"],
    inspect: contivInspection,
    plan: planContiv,
    component: { type, declare: declareContiv },
  });

  /** Whether the rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: ContivArgs, opts?: pulumi.ComponentResourceOptions) {
    super(type, name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<ContivArgs>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts>> {
    return runPluginAlone(name, this, args.value, Contiv.plugin, machinesShape);
  }
}
