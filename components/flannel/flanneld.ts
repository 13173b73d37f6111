// Reading and changing a flanneld that someone else installed, alone or in Canal.
import type { V1Container } from "@kubernetes/client-node";
import { canonicalCidr, isCidr } from "../../cluster/cidr";
import { commandWordsOf, flagValue } from "../../cluster/command-line";
import { isMap, type Json } from "../../cluster/json";
import { edit, parsed, positive } from "../core/adoption/cni-config";
import { type FoundEtcd, readEndpoints } from "../core/adoption/etcd";
import { otherVariables, Unadoptable, versionOf } from "../core/adoption/reader";
import type { Document, Template } from "../core/adoption/template";
import { type InterfaceChoice, interfaceSchema } from "../core/config/interface";
import { nameOf, parseReference, repositoryOf } from "../core/config/image-reference";
import { constantIn } from "../core/kube/containers";
import { backends, type FlannelNetwork } from "./config-files";
import { defaultPrefix } from "./etcd";
import { flannelImage, interfaceFlags, upstreamRepositories } from "./objects";
import { type FlannelSettings, isOlder, supportedVersion } from "./settings";

export interface Flanneld extends Pick<FlannelSettings, "vni" | "port" | "mtu" | "interface"> {
  readonly version: string;
  /** `backend` and `podCidrs` are unset if the network configuration is in etcd. */
  readonly backend: FlannelSettings["backend"] | undefined;
  readonly podCidrs: readonly string[] | undefined;
  readonly etcd: FoundEtcd | undefined;
}

const interfaceRules = { iface: "", "iface-regex": "regex", "iface-can-reach": "canReach" } as const;

function containerIn({ pod }: Template): V1Container {
  const found = pod.containers.find(({ image = "", command = [] }) =>
    [parseReference(image).path, ...command].some((word) => /(^|[/-])flanneld?$/.test(word)),
  );
  if (!found) throw new Unadoptable("none of its containers runs flanneld");
  return found;
}

/** Go's flags take one dash or two. */
function wordsOf(container: V1Container): string[] {
  return commandWordsOf(container).map((word) => word.replace(/^-(?=[a-z]{2})/, "--"));
}

function variableFor(flag: string): string {
  return `FLANNELD_${flag.toUpperCase().replaceAll("-", "_")}`;
}

/** flanneld also takes each flag as an environment variable. */
function option(template: Template, flag: string): string | undefined {
  const container = containerIn(template);
  return constantIn(flagValue(wordsOf(container), flag)) ?? template.variable(container, variableFor(flag));
}

function usesNodes(template: Template): boolean {
  const isOn = wordsOf(containerIn(template)).includes("--kube-subnet-mgr");
  return isOn || /^(1|t|true)$/i.test(option(template, "kube-subnet-mgr") ?? "");
}

function netConfIn(template: Template): Document | undefined {
  const path = option(template, "net-config-path") ?? "/etc/kube-flannel/net-conf.json";
  return usesNodes(template) ? template.file(containerIn(template), path) : undefined;
}

/** Unset if flanneld has several interface rules, which it tries in turn. */
function interfaceOf(template: Template): InterfaceChoice | undefined {
  const flags = wordsOf(containerIn(template)).filter((word) => word.startsWith("--iface"));
  const choices = Object.entries(interfaceRules).flatMap(([flag, rule]) => {
    const value = option(template, flag);
    return value ? [rule ? { [rule]: value } : value] : [];
  });
  return flags.length < 2 && choices.length === 1 ? interfaceSchema.safeParse(choices[0]).data : undefined;
}

function etcdOf(template: Template): FoundEtcd {
  const onNode = (flag: string): string | undefined => {
    const path = option(template, `etcd-${flag}`);
    return path && template.hostPath(containerIn(template), path);
  };
  return {
    endpoints: readEndpoints(option(template, "etcd-endpoints")),
    prefix: option(template, "etcd-prefix")?.replace(/\/$/, "") ?? defaultPrefix,
    files: { ca: onNode("cafile"), cert: onNode("certfile"), key: onNode("keyfile") },
  };
}

/** flanneld reads its JSON without regard to case. */
function field(json: unknown, name: string): unknown {
  return Object.entries(isMap(json) ? json : {}).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

const vxlanByDefault = "v0.29.0";

function hasNoBackend(config: Json): boolean {
  return field(config, "Backend") === undefined;
}

function networkIn(config: Json, version: string): Pick<Flanneld, "backend" | "podCidrs" | "vni" | "port" | "mtu"> {
  const tunnel = (name: string): unknown => field(field(config, "Backend"), name);
  const type = tunnel("Type") ?? (hasNoBackend(config) && !isOlder(version, vxlanByDefault) ? "vxlan" : "udp");
  const backend = (Object.keys(backends) as FlannelSettings["backend"][]).find((each) => each === type);
  if (!backend) throw new Unadoptable(`its back end is ${JSON.stringify(type)}, which Weft does not know`);
  const ranges = [
    field(config, "EnableIPv4") !== false && field(config, "Network"),
    field(config, "EnableIPv6") === true && field(config, "IPv6Network"),
  ];
  const outer = backend === "host-gw" ? undefined : positive(tunnel("MTU"));
  return {
    backend,
    podCidrs: ranges.flatMap((range) => (typeof range === "string" && isCidr(range) ? canonicalCidr(range) : [])),
    vni: backend === "vxlan" ? positive(tunnel("VNI")) : undefined,
    port: backend === "host-gw" ? undefined : positive(tunnel(backend === "vxlan" ? "Port" : "ListenPort")),
    mtu: outer && outer - backends[backend].headerBytes,
  };
}

export function readFlanneld(template: Template): Flanneld {
  const common = { version: versionOf(containerIn(template), supportedVersion), interface: interfaceOf(template) };
  if (!usesNodes(template)) return { ...common, backend: undefined, podCidrs: undefined, etcd: etcdOf(template) };
  const config = parsed(netConfIn(template));
  if (!config) throw new Unadoptable("its net-conf.json is in no ConfigMap that Weft can read");
  return { ...common, ...networkIn(config, common.version), etcd: undefined };
}

/** The flags, variables and net-conf.json keys that no setting stands for. */
export function unmodelledIn(template: Template): string[] {
  const container = containerIn(template);
  const config = parsed(netConfIn(template)) ?? {};
  const isRead = interfaceOf(template)
    ? /^--(ip-masq$|kube-subnet-mgr|etcd-|iface)/
    : /^--(ip-masq$|kube-subnet-mgr|etcd-)/;
  const keys = [config, field(config, "Backend")].flatMap((json) => Object.keys(isMap(json) ? json : {}));
  return [
    ...wordsOf(container)
      .filter((word) => word.startsWith("--") && !isRead.test(word))
      .map((word) => `flag ${word.replace(/=.*/, "")}`),
    ...otherVariables(template, container, /^(POD_NAME(SPACE)?$|NODE_(IP|NAME)$|(FLANNELD_)?ETCD_|FLANNELD_IFACE)/),
    ...keys
      .filter((key) => !/^((IPv6)?Network|EnableIPv[46]|Backend|Type|VNI|(Listen)?Port|MTU)$/i.test(key))
      .map((key) => `${key} in net-conf.json`),
  ];
}

/** What an older flanneld than the adopted one may lack, with the first release that has it, oldest first. */
export function newFeaturesIn(template: Template): (readonly [since: string, name: string])[] {
  const { startupProbe, readinessProbe, livenessProbe } = containerIn(template);
  const config = parsed(netConfIn(template));
  const features = [
    [
      "v0.28.6",
      "the program install-conf",
      template.containers.flatMap(commandWordsOf).includes("/opt/bin/install-conf"),
    ],
    [
      "v0.28.9",
      "the probe /readyz",
      [startupProbe, readinessProbe, livenessProbe].some((each) => each?.httpGet?.path === "/readyz"),
    ],
    [vxlanByDefault, "VXLAN as the default back end", config !== undefined && hasNoBackend(config)],
  ] as const;
  return features.filter(([, , isUsed]) => isUsed).map(([since, name]) => [since, name]);
}

export function usesNftables(template: Template): boolean {
  return field(parsed(netConfIn(template)), "EnableNFTables") === true;
}

/** A mirror's image keeps its repository. Upstream's images have moved from release to release. */
export function setVersion(template: Template, network: FlannelNetwork): void {
  const { image: old = "" } = containerIn(template);
  const reference = parseReference(old);
  const isUpstream = upstreamRepositories.includes(repositoryOf(reference));
  const image = isUpstream ? flannelImage(network) : nameOf({ ...reference, tag: network.version, digest: undefined });
  for (const container of template.containers) if (container.image === old) container.image = image;
}

/** On etcd all nodes read one configuration, so there the MTU is only in the CNI config. */
export function setTunnelMtu(template: Template, { backend }: FlannelNetwork, mtu: number): void {
  if (backend === "host-gw") return;
  edit(netConfIn(template), (config) => {
    if (hasNoBackend(config)) config.Backend = { Type: backend };
    const tunnel = field(config, "Backend") as Record<string, unknown>;
    for (const key of Object.keys(tunnel)) if (/^mtu$/i.test(key)) Reflect.deleteProperty(tunnel, key);
    tunnel.MTU = mtu + backends[backend].headerBytes;
  });
}

/** Returns false for a shell wrapper: flags inside a shell's command cannot be changed safely. */
export function setInterface(template: Template, network: FlannelNetwork): boolean {
  const container = containerIn(template);
  if (/(^|\/)(ba|da)?sh$/.test(container.command?.[0] ?? "")) return false;
  const withoutRules = (words: readonly string[]): string[] =>
    words.filter((word, index) => !/^--?iface/.test(word) && !/^--?iface[a-z-]*$/.test(words[index - 1] ?? ""));
  container.command &&= withoutRules(container.command);
  container.args = [...withoutRules(container.args ?? []), ...interfaceFlags(network)];
  for (const flag of Object.keys(interfaceRules)) template.setVariable(container, variableFor(flag), undefined);
  return true;
}
