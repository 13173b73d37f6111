// Adopting a Canal that someone else installed. Its calico-node and its flanneld may use different datastores.
import { posix } from "node:path";
import { adoptedCore, adoptedParts } from "../calico/adoption/core";
import { describeNode } from "../calico/adoption/reader";
import { companionsAmong, type FoundNode, readNode, refuseNativeCrds } from "../calico/adoption/template";
import type { Core } from "../calico/core";
import type { CalicoContext, CalicoFacts } from "../calico/inspect";
import type { Adoption } from "../core/adoption/detect";
import { describeEtcd, immutableInTemplate } from "../core/adoption/etcd";
import { planAdopted } from "../core/adoption/plan";
import type { Reader } from "../core/adoption/reader";
import { accountOf, addedRbac, Template } from "../core/adoption/template";
import type { Settings } from "../core/plan/agent";
import { lastAppliedSettings } from "../core/rollout/live-state";
import type { AgentPlan } from "../core/rollout/plan";
import { asFound, changeFlanneld, withFoundDefaults } from "../flannel/adoption";
import { flanneldSettings, flannelNetwork, immutable } from "../flannel/agent";
import { checkDowngrade, checkFeatures, checkFlannel } from "../flannel/checks";
import type { FlannelNetwork } from "../flannel/config-files";
import { type Flanneld, readFlanneld, unmodelledIn } from "../flannel/flanneld";
import { flanneldRules } from "../flannel/objects";
import { immutableEtcdApi, name, hostParts } from "./agent";
import { etcdApiOf, leasesOf } from "./network-config";
import type { CanalSettings } from "./settings";

interface FoundCanal {
  readonly node: FoundNode;
  readonly flanneld: Flanneld;
}

function read(template: Template): FoundCanal {
  const [node, flanneld] = [readNode(template), readFlanneld(template)];
  const mtu = node.mtu ?? flanneld.mtu;
  return { node: { ...node, mtu, ownsAddresses: false }, flanneld: { ...flanneld, mtu } };
}

export const canalReader: Reader<FoundCanal, CalicoFacts> = {
  read,
  companions: companionsAmong,
  check: refuseNativeCrds,
  describe: (template) => {
    const { node, flanneld } = read(template);
    const { version: flannelVersion, backend, vni, port, interface: choice, podCidrs } = flanneld;
    const calico = describeNode(template, node);
    const ca = node.etcd?.files.ca;
    const certDir = ca && node.requiredHostFiles.includes(ca) ? posix.dirname(ca) : undefined;
    return {
      network: { ...calico.network, flannelVersion, backend, vni, port, interface: choice, certDir },
      etcd: node.etcd && describeEtcd({ ...node.etcd, prefix: flanneld.etcd?.prefix }),
      podCidrs,
      unmodelled: [
        ...unmodelledIn(template),
        ...calico.unmodelled,
        ...(flanneld.etcd ? ["Flannel's configuration in etcd"] : []),
      ],
    };
  },
};

function flannelSettings(network: FlannelNetwork, etcdPrefix: string | undefined): Settings {
  const { version } = network;
  return {
    flannelVersion: version,
    ...flanneldSettings(network, etcdPrefix),
    ...(etcdPrefix && { etcdApi: `v${etcdApiOf(version)}` }),
  };
}

export function planAdoptedCanal(
  settings: CanalSettings,
  adoption: Adoption<FoundCanal>,
  context: CalicoContext,
): { node: AgentPlan; core: Core } {
  const { node, flanneld } = adoption.found;
  const template = new Template(adoption.snapshot);
  const core = adoptedCore(name, template, settings, node, context);
  const version =
    settings.flannelVersion ?? lastAppliedSettings(context.facts, name)?.flannelVersion ?? flanneld.version;
  const given = flannelNetwork({ ...settings, version, datastore: flanneld.etcd ? "etcd" : "kubernetes" }, context);
  const network = withFoundDefaults(given, flanneld);
  const before = asFound(network, flanneld);
  checkFlannel(given, false, context);
  checkFeatures(network, "flannelVersion", context, before);
  checkDowngrade(template, [before.version, version], "flannelVersion", context);
  changeFlanneld(template, before, network, context);

  const parts = adoptedParts(template, core, settings, node, context);
  const { etcd } = network;
  const adopted = {
    ...parts,
    ...hostParts({ core, network }, node.confName, []),
    before: { ...parts.before, ...flannelSettings(before, flanneld.etcd?.prefix) },
    settings: { ...parts.settings, ...flannelSettings(network, etcd?.prefix) },
    immutable: { ...immutable, ...immutableInTemplate, ...immutableEtcdApi },
    objects: {
      ...parts.objects,
      ...(version !== flanneld.version && !etcd && addedRbac("flannel", accountOf(template), flanneldRules)),
    },
    leases: core.etcd && leasesOf(network),
  };
  return { node: planAdopted(adopted, adoption, context), core };
}
