// Adopting a Flannel that someone else installed: reading its template, then laying the stack's settings over it.
import { posix } from "node:path";
import { paths } from "../../cluster/api/paths";
import { commandWordsOf } from "../../cluster/command-line";
import { edit, interfaceMaker, parsed, positive } from "../core/adoption/cni-config";
import type { Adoption } from "../core/adoption/detect";
import { describeEtcd, etcdSettings, immutableInTemplate } from "../core/adoption/etcd";
import { planAdopted, refuseInapplicable } from "../core/adoption/plan";
import type { Reader } from "../core/adoption/reader";
import { accountOf, addedRbac, type Document, Template } from "../core/adoption/template";
import { stableJson } from "../core/kube/encoding";
import type { Settings } from "../core/plan/agent";
import type { PlanContext } from "../core/plan/context";
import type { AgentPlan } from "../core/rollout/plan";
import { immutable, flannelAgent, flanneldSettings } from "./agent";
import { checkDowngrade, checkFeatures } from "./checks";
import type { FlannelNetwork } from "./config-files";
import {
  type Flanneld,
  readFlanneld,
  setInterface,
  setTunnelMtu,
  setVersion,
  unmodelledIn,
  usesNftables,
} from "./flanneld";
import { hostNeedsOf } from "./host";
import { flanneldRules } from "./objects";
import { defaults } from "./settings";

interface FoundFlannel extends Flanneld {
  readonly cniBinDir: string;
  /** The path of the CNI configuration on a node, if the template shows it. */
  readonly confFile: string | undefined;
}

/** The CNI configuration that an init container copies, and its path on the node. */
function cniConfigIn(template: Template): { source: Document | undefined; confFile: string | undefined } {
  const named = template.containers.flatMap((container) =>
    commandWordsOf(container)
      .filter((word) => /^\/\S+\.(json|conf|conflist)$/.test(word) && posix.basename(word) !== "net-conf.json")
      .map((path) => ({ source: template.file(container, path), confFile: template.hostPath(container, path) })),
  );
  return {
    source: named.find(({ source }) => source)?.source,
    confFile: named.find(({ confFile }) => confFile)?.confFile,
  };
}

function delegateIn(template: Template): string | undefined {
  const { type } = interfaceMaker(parsed(cniConfigIn(template).source) ?? {});
  return typeof type === "string" && /^[\w-]+$/.test(type) ? type : undefined;
}

function cniBinDirOf(template: Template): string {
  const installer = template.containers.find(({ image }) => image?.includes("cni-plugin"));
  const folders = (installer?.volumeMounts ?? []).map(
    ({ mountPath }) => installer && template.hostPath(installer, mountPath),
  );
  return folders.find(Boolean) ?? defaults.cniBinDir;
}

function read(template: Template): FoundFlannel {
  const flanneld = readFlanneld(template);
  const { source, confFile } = cniConfigIn(template);
  const mtu = positive(interfaceMaker(parsed(source) ?? {}).mtu) ?? flanneld.mtu;
  return { ...flanneld, mtu, confFile, cniBinDir: cniBinDirOf(template) };
}

export const flannelReader: Reader<FoundFlannel> = {
  read,
  describe: (template) => {
    const { version, backend, vni, port, mtu, interface: choice, cniBinDir, podCidrs, etcd } = read(template);
    return {
      network: {
        version,
        backend,
        vni,
        port,
        mtu,
        interface: choice,
        ...(cniBinDir !== defaults.cniBinDir && { cniBinDir }),
        ...(etcd && { datastore: "etcd" }),
      },
      etcd: etcd && describeEtcd(etcd),
      podCidrs,
      unmodelled: [...unmodelledIn(template), ...(etcd ? ["the network's configuration in etcd"] : [])],
    };
  },
};

/** A setting that the stack leaves out stays as found. So does flanneld's range, which may be wider than the cluster's. */
export function withFoundDefaults(given: FlannelNetwork, found: Flanneld): FlannelNetwork {
  const { vni = found.vni, port = found.port, mtu = found.mtu, interface: choice = found.interface } = given;
  return { ...given, vni, port, mtu, interface: choice, podCidrs: found.podCidrs ?? given.podCidrs };
}

/** The network that the adopted flanneld runs. `network` fills in what its template does not show. */
export function asFound(
  network: FlannelNetwork,
  { backend, podCidrs, etcd: _etcd, ...found }: Flanneld,
): FlannelNetwork {
  const tunnel = backend ? {} : { vni: network.vni, port: network.port };
  return {
    ...network,
    ...found,
    ...tunnel,
    backend: backend ?? network.backend,
    podCidrs: podCidrs ?? network.podCidrs,
  };
}

/** Edits flanneld's part of the template, in Flannel or in Canal. */
export function changeFlanneld(
  template: Template,
  from: FlannelNetwork,
  to: FlannelNetwork,
  context: PlanContext,
): void {
  if (to.version !== from.version) setVersion(template, to);
  if (to.mtu && to.mtu !== from.mtu) setTunnelMtu(template, to, to.mtu);
  if (stableJson(to.interface) !== stableJson(from.interface) && !setInterface(template, to)) {
    refuseInapplicable("interface", "The adopted flanneld's flags are inside a shell command.", context);
  }
}

export function planAdoptedFlannel(
  given: FlannelNetwork,
  adoption: Adoption<FoundFlannel>,
  context: PlanContext,
): AgentPlan {
  const { found, snapshot } = adoption;
  const template = new Template(snapshot);
  const network = withFoundDefaults(given, found);
  const before = asFound(network, found);
  checkFeatures(network, "version", context, before);
  checkDowngrade(template, [before.version, network.version], "version", context);
  changeFlanneld(template, before, network, context);
  const { mtu } = network;
  if (mtu && mtu !== before.mtu && !edit(cniConfigIn(template).source, (json) => (interfaceMaker(json).mtu = mtu))) {
    refuseInapplicable("mtu", "The adopted CNI configuration is in no ConfigMap that Weft can read.", context);
  }

  const own = flannelAgent(network);
  const account = accountOf(template);
  const files = [...(own.hostFiles ?? []), ...(found.confFile ? [found.confFile] : [])];
  const settingsOf = (each: FlannelNetwork, etcd: Flanneld["etcd"] | FlannelNetwork["etcd"]): Settings => ({
    version: each.version,
    ...flanneldSettings(each, etcd?.prefix),
    cniBinDir: each.cniBinDir,
    ...etcdSettings(etcd),
  });
  const adopted = {
    ...own,
    template,
    before: settingsOf(before, found.etcd),
    settings: settingsOf(network, network.etcd),
    immutable: { ...immutable, ...immutableInTemplate },
    objects: network.version === found.version || found.etcd ? {} : addedRbac("flannel", account, flanneldRules),
    originals: [paths.serviceAccounts(account.namespace, account.name)],
    hostNeeds: hostNeedsOf(network, { delegate: delegateIn(template), usesNftables: usesNftables(template) }),
    hostFiles: [...new Set(files)],
    hostArtifacts: { ...own.hostArtifacts, paths: [...new Set([...(own.hostArtifacts?.paths ?? []), ...files])] },
    requiredHostFiles: Object.values(found.etcd?.files ?? {}).filter(Boolean),
  };
  return planAdopted(adopted, adoption, context);
}
