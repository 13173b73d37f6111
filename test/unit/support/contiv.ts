import { execFileSync } from "node:child_process";
import type { V1Secret } from "@kubernetes/client-node";
import { annotations } from "../../../cluster/names";
import { agentsAmong, probeRecord } from "../../../cluster/state/agents";
import type { LiveState, ContivFacts, LiveNetwork } from "../../../components/contiv/inspect";
import type { ContivPlan } from "../../../components/contiv/plan";
import { fingerprintOf } from "../../../components/core/kube/encoding";
import { check, facts, type Inspected, node, plan } from "./facts";
import { stack } from "./hosts";

export type Cluster = Inspected;

export const controlPlanes = (...names: string[]) =>
  Object.fromEntries(names.map((name) => [name, { roles: "control-plane" }]));

export const contiv = (settings: object = {}, more: object = {}) => ({
  ...stack(controlPlanes("cp1", "cp2")),
  etcd: { endpoints: "http://192.0.2.1:2379" },
  network: { plugin: "contiv", ...settings },
  ...more,
});

export const bridged = { forwardingMode: "bridge", vlan: 100, uplinks: "eth1" };

export const bare = (more: Partial<Cluster> = {}): Cluster =>
  facts({ nodes: [node("cp1", 1), node("cp2", 2), node("w1", 3)], ...more });

export const planned = (args: object, cluster = bare()) => plan(args, cluster).plugin as unknown as ContivPlan;

export function checked(args: object, cluster = bare()) {
  const result = check(args, cluster);
  return { ...result, plugin: result.plan.plugin as unknown as ContivPlan };
}

/** A network in netmaster's format, with the first host as its gateway. */
export function network(key: string, subnet: string, more: Partial<LiveNetwork> = {}): LiveNetwork {
  const [tenantName = "", networkName = ""] = key.split(":");
  const gateway = subnet.replace(/\.0\/\d+$/, ".1");
  return { tenantName, networkName, nwType: "data", encap: "vxlan", subnet, gateway, ...more };
}

export const infraNet = (subnet = "10.251.0.0/20") => network("default:contivh1", subnet, { nwType: "infra" });
export const podNet = network("default:default-net", "10.244.0.0/16");

export const answers = (networks = [infraNet(), podNet], mode = "routing"): LiveState => ({
  mode,
  privateSubnet: "172.19.0.0/16",
  networks,
});

/** The proxy takes no other kind of key. */
export function rsaPair(days = 400, name = "proxy") {
  const args = ["req", "-x509", "-newkey", "rsa:1024", "-nodes", "-keyout", "-", "-subj", `/CN=${name}`, "-days"];
  const both = execFileSync("openssl", [...args, String(days)], { encoding: "utf8", stdio: "pipe" });
  const start = both.indexOf("-----BEGIN CERTIFICATE");
  return { key: both.slice(0, start), cert: both.slice(start) };
}

export type Pair = ReturnType<typeof rsaPair>;

/** Stands for the one that Weft has issued. */
export const issuedPair = rsaPair(400, "contiv-api-proxy");

export const given = ({ cert, key }: Pair) => ({ proxy: { certificate: cert, privateKey: key } });

export const foreignSecret = ({ cert, key }: Pair): V1Secret => ({
  data: { "tls.crt": btoa(cert), "tls.key": btoa(key) },
});

export const ownSecret = (pair: Pair): V1Secret => ({
  ...foreignSecret(pair),
  metadata: { annotations: { [annotations.certificate]: fingerprintOf(pair.cert) } },
});

/** The cluster as netmaster and the Secret show otherwise. */
export const showing = (cluster: Cluster, more: Partial<ContivFacts>): Cluster => ({
  ...cluster,
  contiv: { netmaster: "unready", secret: "absent", ...cluster.contiv, ...more },
});

/** The cluster once a run has finished, with the usual two networks. */
export function afterRun(args: object = contiv(), before = bare()): Cluster {
  const { agents: plans, netctl, certificate } = planned(args, before);
  const agents: any[] = JSON.parse(JSON.stringify(plans.map(({ agent }) => agent)));
  const daemonSets = agents.map(({ daemonSet }) => daemonSet);
  const objects = agents.flatMap((agent) => Object.values<any>(agent.objects));
  const records = Object.fromEntries(
    agentsAmong(daemonSets, []).map((agent) => [annotations.probed(agent.name), probeRecord(agent, "traffic")]),
  );
  const installed = {
    ...before,
    daemonSets,
    configMaps: [netctl.record, ...objects.filter(({ kind }) => kind === "ConfigMap")],
    nodes: before.nodes.map((each) => ({ ...each, health: "ready" as const, annotations: records })),
  };
  const written = certificate.source !== "kept" && {
    secret: ownSecret(certificate.source === "given" ? certificate : issuedPair),
  };
  return showing(installed, { netmaster: answers(), ...written });
}

/** What a run does for Contiv, leaving out the steps that only wait. */
export function stepsOf({ check, certificate, netctl, agents }: ContivPlan): string[] {
  const changes = agents.flatMap(({ agent, install, waves }) => {
    const action = install?.action ?? (waves.some(Boolean) && "roll");
    return action ? `${action} ${agent.name}` : [];
  });
  const others = { check, secret: certificate.source !== "kept" && certificate.due, netctl: netctl.work };
  return [...Object.entries(others).flatMap(([name, due]) => (due ? name : [])), ...changes];
}
