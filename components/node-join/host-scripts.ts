// The arguments of join.sh and reset.sh.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { hostStore } from "../../cluster/names";
import { filesOn } from "../../cluster/state/etcd";
import type { NodeFacts } from "../../cluster/state/nodes";
import { balancerManifest } from "../../cluster/steps/api-endpoint";
import type { Host } from "../core/config/hosts";
import type { HostJoinSettings } from "../core/config/join";
import { toYaml } from "../core/kube/encoding";
import { type Agent, artifactArguments } from "../core/plan/agent";
import type { Etcd } from "../core/plan/etcd";
import { type Arguments, type HostScript, words } from "../core/ssh/invocation";
import type { Balancer } from "./api-endpoint/balancer";
import { certificatesIn, discoveryFile, joinConfiguration, type JoinOptions } from "./join-config";

/** The options that are the same for every host of a run. */
export interface HostOptions {
  readonly caPem: string;
  /** The cluster's `certificatesDir`. */
  readonly certDir: string;
  readonly agents: readonly Pick<Agent, "hostNeeds" | "hostArtifacts">[];
}

export interface JoinExtras {
  /** The endpoint that the kubelet must be left with, if the stack names one. */
  readonly server: string | undefined;
  readonly usesBalancer: boolean;
  readonly balancer: Balancer | undefined;
  readonly etcd: Etcd | undefined;
}

/** Time for all that a script does besides running kubeadm. */
const spareSeconds = 60;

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

export function joinScript(
  host: Host,
  options: HostOptions & JoinOptions,
  { server, usesBalancer, balancer, etcd }: JoinExtras,
): HostScript {
  const { settings } = options;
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
  const documents = [
    joinConfiguration(host, "v1beta3", options),
    joinConfiguration(host, "v1beta4", options),
    discoveryFile(options),
  ];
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
