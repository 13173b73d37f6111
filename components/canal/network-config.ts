// Writing Flannel's network configuration to etcd, with etcdctl on a host.
import { join } from "node:path";
import { lt } from "semver";
import { fieldsOf, patched } from "../../cluster/json";
import type { EtcdSeed } from "../../cluster/nodes/etcd";
import { filesOn } from "../../cluster/state/etcd";
import { namesOf } from "../../cluster/state/nodes";
import { settingPath } from "../core/config/diagnostics";
import type { Host } from "../core/config/hosts";
import type { EtcdLeases } from "../core/plan/agent";
import { type PlanContext, stayingNodes } from "../core/plan/context";
import { type Etcd, hostsNearEtcd } from "../core/plan/etcd";
import type { HostScript, HostWork } from "../core/ssh/invocation";
import type { FlannelNetwork } from "../flannel/config-files";
import { etcdLeases } from "../flannel/etcd";

interface NetworkConfig extends EtcdSeed {
  readonly leasePrefix: string;
  readonly flannelVersion: string;
}

/** Time for each member to let three requests time out. */
const secondsPerMember = 30;

/** etcd's v2 and v3 APIs have separate key spaces. */
export function etcdApiOf(flannelVersion: string): 2 | 3 {
  return lt(flannelVersion, "v0.18.0", { loose: true }) ? 2 : 3;
}

/** The script's arguments for etcd's credentials, if the host has any. Weft issues certificates only to Nodes. */
function credentialsOn(
  { nodeName }: Host,
  { files, generation, authority }: Etcd,
  context: PlanContext,
): string[] | undefined {
  if (!files) return [];
  if (generation === undefined || namesOf(stayingNodes(context)).includes(nodeName)) {
    const { ca, cert, key } = filesOn(nodeName, files);
    return [`ca=${ca}`, `cert=${cert}`, `key=${key}`];
  }
  return authority && [`ca=${authority.cert}`, `ca-key=${authority.key}`];
}

export function configScript(
  config: NetworkConfig,
  endpoints: readonly string[],
  credentials: readonly string[],
): HostScript {
  const { key, value, defaults, leasePrefix, flannelVersion } = config;
  const pairs = (word: string, fields: typeof value): string[] =>
    fieldsOf(fields).map((field) => `${word}=${field.path.at(-1) ?? ""}=${String(field.value)}`);
  return {
    file: join(__dirname, "network-config.sh"),
    args: [
      `api=${etcdApiOf(flannelVersion)}`,
      ...endpoints.map((endpoint) => `endpoint=${endpoint}`),
      ...credentials,
      `name=${key}`,
      `leases=${leasePrefix}`,
      `value=${JSON.stringify(value)}`,
      ...pairs("wanted", patched(defaults, value)),
      ...pairs("usual", defaults),
    ],
    input: "",
    timeoutSeconds: secondsPerMember * (endpoints.length + 1),
  };
}

export function planNetworkConfig(config: NetworkConfig, etcd: Etcd, context: PlanContext): HostWork | undefined {
  const { machines, diagnostics } = context;
  const host = hostsNearEtcd(machines?.hosts ?? [], context).find((each) => credentialsOn(each, etcd, context));
  if (!host) {
    diagnostics.refuse({
      path: settingPath("hosts"),
      reason: `Canal writes ${config.key} with etcdctl, and no host is listed that could run it.`,
      remedy: "List one of etcd's hosts with `roles: [etcd]`, or a control plane with `roles: [control-plane]`.",
    });
    return undefined;
  }
  diagnostics.announce(
    `canal: ${config.key} is compared, and written if no lease depends on it, with etcdctl on ${host.name} over SSH.`,
  );
  const login = machines?.logins.to(host);
  return login && { login, script: configScript(config, etcd.endpoints, credentialsOn(host, etcd, context) ?? []) };
}

/** A lease in the v2 key space is left to expire, which takes a day. */
export function leasesOf({ etcd, version }: FlannelNetwork): EtcdLeases | undefined {
  return etcd && etcdApiOf(version) === 3 ? etcdLeases(etcd) : undefined;
}
