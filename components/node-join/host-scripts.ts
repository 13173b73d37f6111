// What join.sh and reset.sh are given: kubeadm's configuration for a join, and then each script's arguments.
import { createHash } from "node:crypto";
import { join } from "node:path";
import type { V1Taint } from "@kubernetes/client-node";
import { familyOf, isAddress } from "../../cluster/cidr";
import { splitEndpoint } from "../../cluster/endpoint";
import { hostStore, labels, unverifiedTaint } from "../../cluster/names";
import { filesOn } from "../../cluster/state/etcd";
import type { NodeFacts } from "../../cluster/state/nodes";
import { balancerManifest } from "../../cluster/steps/api-endpoint";
import { certificatesIn } from "../core/config/credentials";
import type { Flags } from "../core/config/flags";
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
  readonly token: string;
  readonly settings: HostJoinSettings;
}

const discoveryTimeout = "1m0s";
/** Time for all that a script does besides running kubeadm. */
const spareSeconds = 60;

/**
 * Discovery by token reads cluster-info anonymously, which a hardened cluster forbids, and goes on at the endpoint that
 * is published there. A file needs neither. It has the token since a server may answer anonymous requests with 401,
 * which kubeadm retries, while it goes on after a 403.
 */
function discoveryFile({ endpoint, caPem, token }: JoinOptions): object {
  const name = "discovery";
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: `https://${endpoint}`, "certificate-authority-data": btoa(caPem) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
}

/** kubeadm checks forwarding only with discovery by token. This is its check, and the same settings turn it off. */
function forwardingSysctl({ endpoint, settings }: JoinOptions): string | undefined {
  const { host } = splitEndpoint(endpoint);
  if (!isAddress(host) || settings.retryWithoutPreflight) return undefined;
  const name = familyOf(host) === 4 ? "net.ipv4.ip_forward" : "net.ipv6.conf.default.forwarding";
  const check = `filecontent--proc-sys-${name.replaceAll(".", "-")}`;
  return settings.ignorePreflightErrors?.some((ignored) => ignored.toLowerCase() === check) ? undefined : name;
}

function kubeletFlags({ nodeIp }: Host, { kubeletArgs }: HostJoinSettings): Flags {
  return {
    ...kubeletArgs,
    "node-labels": `${labels.joined}=true`,
    ...(nodeIp.length > 0 && { "node-ip": nodeIp.join(",") }),
  };
}

/** The kubelet registers with these, so there is no moment in which a workload could land. */
function taintsOf({ taints }: Host): V1Taint[] {
  return [unverifiedTaint, ...taints];
}

function joinConfiguration(host: Host, version: "v1beta3" | "v1beta4", options: JoinOptions): object {
  const { settings, token } = options;
  const v1beta4 = version === "v1beta4";
  const flags = kubeletFlags(host, settings);
  return {
    apiVersion: `kubeadm.k8s.io/${version}`,
    kind: "JoinConfiguration",
    caCertPath: `${settings.certDir ?? options.certDir}/ca.crt`,
    discovery: {
      file: { kubeConfigPath: "discovery" },
      tlsBootstrapToken: token,
      ...(!v1beta4 && { timeout: discoveryTimeout }),
    },
    ...(v1beta4 && { timeouts: { discovery: discoveryTimeout } }),
    nodeRegistration: {
      name: host.nodeName,
      criSocket: settings.criSocket,
      taints: taintsOf(host),
      kubeletExtraArgs: v1beta4 ? Object.entries(flags).map(([name, value]) => ({ name, value })) : flags,
    },
  };
}

function machineArguments(host: Host, settings: HostJoinSettings, { caPem, certDir, agents }: HostOptions): Arguments {
  const texts = certificatesIn(caPem).map(({ raw }) => raw.toString("base64"));
  return {
    node: host.nodeName,
    etc: "/etc",
    proc: "/proc",
    "kubelet-dir": "/var/lib/kubelet",
    "cri-socket": settings.criSocket,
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
    // An unspecified address only tells the kubelet which IP version to choose.
    address: host.nodeIp.filter((address) => !["0.0.0.0", "::"].includes(address)),
    sysctl: forwardingSysctl(options),
    flag: Object.entries(kubeletFlags(host, settings)).map(([name, value]) => `${name}=${value}`),
    taint: taintsOf(host).map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`),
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
