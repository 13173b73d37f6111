// Writing Flannel's network configuration to etcd, with etcdctl on a host.
import { join } from "node:path";
import { lt } from "semver";
import { filesOn } from "../../cluster/etcd";
import { fieldsOf, patched } from "../../cluster/json";
import { namesOf } from "../../cluster/nodes";
import type { EtcdSeed } from "../../cluster/steps/etcd-data";
import { stayingNodes, type Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import type { Host } from "../config/hosts";
import { type Etcd, hostsNearEtcd } from "../etcd/plan";
import type { HostWork } from "../remote/command";
import type { HostScript } from "../remote/invocation";

export interface NetworkConfig extends EtcdSeed {
  readonly leasePrefix: string;
  readonly flannelVersion: string;
}

/** Time for each member to let three requests run out. */
const secondsPerMember = 30;

/** The two APIs have separate key spaces. */
export function etcdApiOf(flannelVersion: string): 2 | 3 {
  return lt(flannelVersion, "v0.18.0", { loose: true }) ? 2 : 3;
}

/** The script's words for them, unless the host has none. A host that is no Node has no certificate from Weft. */
function credentialsOn(
  { nodeName }: Host,
  { files, generation, authority }: Etcd,
  survey: Survey,
): string[] | undefined {
  if (!files) return [];
  if (generation === undefined || namesOf(stayingNodes(survey)).includes(nodeName)) {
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

export function planNetworkConfig(config: NetworkConfig, etcd: Etcd, survey: Survey): HostWork | undefined {
  const { machines, findings } = survey;
  const host = hostsNearEtcd(machines?.hosts ?? [], survey).find((each) => credentialsOn(each, etcd, survey));
  if (!host) {
    findings.refuse({
      path: settingPath("hosts"),
      reason: `Canal writes ${config.key} with etcdctl, and no host is listed that could run it.`,
      remedy: "List one of etcd's hosts with `roles: [etcd]`, or a control plane with `roles: [control-plane]`.",
    });
    return undefined;
  }
  findings.announce(
    `canal: ${config.key} is compared, and written if no lease depends on it, with etcdctl on ${host.name} over SSH.`,
  );
  const login = machines?.logins.to(host);
  return login && { login, script: configScript(config, etcd.endpoints, credentialsOn(host, etcd, survey) ?? []) };
}
