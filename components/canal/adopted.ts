// A Canal that someone else installed. Its two halves need not share a datastore.
import { posix } from "node:path";
import { describeEtcd } from "../adoption/etcd";
import type { Reader } from "../adoption/reading";
import type { Template } from "../adoption/template";
import { companionsAmong, refuseNativeCrds, type FoundNode, readNode } from "../calico/adopted";
import { describeNode } from "../calico/description";
import { type Flanneld, readFlanneld, unmodelledIn } from "../flannel/flanneld";

export interface FoundCanal {
  readonly node: FoundNode;
  readonly flanneld: Flanneld;
}

function read(template: Template): FoundCanal {
  const [node, flanneld] = [readNode(template), readFlanneld(template)];
  const mtu = node.mtu ?? flanneld.mtu;
  return { node: { ...node, mtu, ownsAddresses: false }, flanneld: { ...flanneld, mtu } };
}

export const canalReader: Reader<FoundCanal> = {
  read,
  companions: companionsAmong,
  check: refuseNativeCrds,
  describe: (template) => {
    const { node, flanneld } = read(template);
    const { version: flannelVersion, backend, vni, port, interface: choice, podCidrs } = flanneld;
    const calico = describeNode(template, node);
    const ca = node.etcd?.files.ca;
    const certDir = ca && node.provisions.includes(ca) ? posix.dirname(ca) : undefined;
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
