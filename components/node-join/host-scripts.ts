// What join.sh and reset.sh are given: kubeadm's configuration for a join, and then each script's arguments.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { hostStore, labels, unverifiedTaint } from "../../cluster/names";
import { filesOn } from "../../cluster/state/etcd";
import type { NodeFacts } from "../../cluster/state/nodes";
import { balancerManifest } from "../../cluster/steps/api-endpoint";
import { certificatesIn } from "../core/config/credentials";
import type { Host } from "../core/config/hosts";
import type { HostJoinSettings } from "../core/config/join";
import { toYaml } from "../core/kube/encoding";
import { type Agent, artifactArguments } from "../core/plan/agent";
import type { Etcd } from "../core/plan/etcd";
import { type Arguments, type HostScript, words } from "../core/ssh/invocation";
import type { Balancer } from "./api-endpoint/balancer";

/** The options that are the same for every host of a run. */
export interface HostOptions {
  readonly caPem: string;
  /** The cluster's `certificatesDir`. */
  readonly certDir: string;
  readonly agents: readonly Pick<Agent, "hostNeeds" | "hostArtifacts">[];
}

export interface JoinExtras {
  /** Where the hosts find the API, as `host:port`. */
  readonly endpoint: string;
  /** The endpoint that the kubelet must be left with, if the stack names one. */
  readonly server: string | undefined;
  readonly usesBalancer: boolean;
  readonly balancer: Balancer | undefined;
  readonly etcd: Etcd | undefined;
}

interface JoinOptions extends HostOptions, JoinExtras {
  /** The cluster tells new nodes the same endpoint. */
  readonly isPublished: boolean;
  readonly token: string;
  readonly settings: HostJoinSettings;
}

const discoveryTimeout = "1m0s";
/** Time for all that a script does besides running kubeadm. */
const spareSeconds = 60;

/** kubeadm's pins: the SHA-256 of each certificate's public key, whatever the key's algorithm. */
export function caPins(pem: string): string[] {
  return certificatesIn(pem).map(({ publicKey }) => {
    const key = publicKey.export({ type: "spki", format: "der" });
    return `sha256:${createHash("sha256").update(key).digest("hex")}`;
  });
}

function discoveryFile({ endpoint, caPem }: JoinOptions): object {
  const cluster = { server: `https://${endpoint}`, "certificate-authority-data": btoa(caPem) };
  return { apiVersion: "v1", kind: "Config", clusters: [{ name: "", cluster }] };
}

/** After discovery by token, kubeadm goes on at the published endpoint. Only a file keeps it at another. */
function discovery({ endpoint, isPublished, caPem, token }: JoinOptions): object {
  return isPublished
    ? { bootstrapToken: { apiServerEndpoint: endpoint, token, caCertHashes: caPins(caPem) } }
    : { file: { kubeConfigPath: "discovery" }, tlsBootstrapToken: token };
}

function joinConfiguration(host: Host, version: "v1beta3" | "v1beta4", options: JoinOptions): object {
  const { settings } = options;
  const v1beta4 = version === "v1beta4";
  const kubeletArgs = {
    ...settings.kubeletArgs,
    "node-labels": `${labels.joined}=true`,
    ...(host.nodeIp.length > 0 && { "node-ip": host.nodeIp.join(",") }),
  };
  return {
    apiVersion: `kubeadm.k8s.io/${version}`,
    kind: "JoinConfiguration",
    caCertPath: `${settings.certDir ?? options.certDir}/ca.crt`,
    discovery: { ...discovery(options), ...(!v1beta4 && { timeout: discoveryTimeout }) },
    ...(v1beta4 && { timeouts: { discovery: discoveryTimeout } }),
    nodeRegistration: {
      name: host.nodeName,
      criSocket: settings.criSocket,
      // The kubelet registers with the taints, so there is no moment in which a workload could land.
      taints: [unverifiedTaint, ...host.taints],
      kubeletExtraArgs: v1beta4 ? Object.entries(kubeletArgs).map(([name, value]) => ({ name, value })) : kubeletArgs,
    },
  };
}

function machineArguments(host: Host, settings: HostJoinSettings, { caPem, certDir, agents }: HostOptions): Arguments {
  const texts = certificatesIn(caPem).map(({ raw }) => raw.toString("base64"));
  return {
    node: host.nodeName,
    etc: "/etc",
    "cert-dir": settings.certDir ?? certDir,
    "cluster-cert-dir": certDir,
    "bin-dir": settings.binDir,
    timeout: settings.timeout,
    ca: texts.map((text) => createHash("sha256").update(text).digest("hex")),
    ...artifactArguments(agents.flatMap(({ hostArtifacts }) => hostArtifacts ?? [])),
  };
}

export function joinScript(host: Host, options: JoinOptions): HostScript {
  const { settings, server, usesBalancer, balancer, etcd } = options;
  const needs = options.agents.flatMap(({ hostNeeds }) => hostNeeds ?? []);
  const isIssued = etcd?.generation !== undefined;
  const existing = etcd?.files && !isIssued ? filesOn(host.nodeName, etcd.files) : undefined;
  const args = {
    ...machineArguments(host, settings, options),
    program: [...(usesBalancer ? ["curl"] : []), ...(isIssued ? ["openssl"] : [])],
    executable: needs.flatMap(({ executables }) => executables),
    file: existing && [existing.ca, existing.cert, existing.key],
    module: needs.flatMap(({ modules }) => Object.entries(modules).map(([name, proof]) => `${name}:${proof}`)),
    ignore: settings.ignorePreflightErrors,
    retry: settings.retryWithoutPreflight,
    "link-kubeconfig": settings.linkKubeconfig,
    server,
    balancer: balancer && balancerManifest,
  };
  const configurations = (["v1beta3", "v1beta4"] as const).map((version) => joinConfiguration(host, version, options));
  const documents = [...configurations, discoveryFile(options)];
  return {
    file: join(__dirname, "join.sh"),
    args: words(args),
    input: [...documents.map(toYaml), balancer?.manifest ?? "", ""].join("\0"),
    // The script may first wait for that of a run that was killed.
    timeoutSeconds: settings.timeout * (settings.retryWithoutPreflight ? 3 : 2) + spareSeconds,
  };
}

export function resetScript(
  host: Host,
  settings: HostJoinSettings,
  options: HostOptions,
  node: NodeFacts | undefined,
): HostScript {
  const args = {
    ...machineArguments(host, settings, options),
    store: hostStore,
    balancer: balancerManifest,
    "cri-socket": settings.criSocket,
    "machine-id": node?.machineId,
    alive: node && node.health !== "down",
  };
  return {
    file: join(__dirname, "reset.sh"),
    args: words(args),
    input: "",
    timeoutSeconds: settings.timeout * 2 + spareSeconds,
  };
}
