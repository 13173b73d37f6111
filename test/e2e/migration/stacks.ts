import { expect } from "vitest";
import { on } from "../../lab/machine";
import type { LabNode } from "../../lab/topology";
import { devSettings, get, leftovers } from "../harness";
import { rangesByNode } from "./workload";

export interface Network {
  settings: { plugin: string; [key: string]: unknown };
  podCidr: string;
  proxyMode?: string;
}

export const flannel: Network = { settings: { plugin: "flannel" }, podCidr: "10.244.0.0/16" };
export const cilium: Network = { settings: { plugin: "cilium" }, podCidr: "10.245.0.0/16" };

export const only = ({ settings, podCidr, proxyMode: mode = "iptables" }: Network) => ({
  kubeProxy: { mode },
  network: settings,
  cluster: { ...devSettings.cluster, podCidr },
});

/** The stacks of one migration, and what the cluster must look like under them. */
export function migrating(from: Network, to: Network, choices: object = {}) {
  return {
    stack: (nodes: unknown, more: object = {}, sections: object = {}) => ({
      ...only(from),
      migration: { to: to.settings, podCidr: to.podCidr, nodes, ...choices, ...more },
      ...sections,
    }),
    expectMoved: async (...moved: string[]) => {
      const { items } = await get("nodes");
      const sides = items.map(({ metadata }: any) => [metadata.name, moved.includes(metadata.name) ? to : from]);
      const each = (pick: (side: Network) => unknown) =>
        sides.map(([name, side]: [string, Network]) => [name, pick(side)]);
      expect(await rangesByNode([from.podCidr, to.podCidr])).toEqual(
        Object.fromEntries(each(({ podCidr }) => podCidr)),
      );
      expect(items.map(({ metadata }: any) => [metadata.name, metadata.labels["weft/network"]])).toEqual(
        each(({ settings }) => settings.plugin),
      );
      expect(
        items.filter(({ metadata }: any) => /weft\/(moving|cordoned-for)/.test(JSON.stringify(metadata.annotations))),
      ).toEqual([]);
      expect(await leftovers()).toEqual([]);
    },
  };
}

/** Each line on a node that has one of these words. */
export function tracesOn(node: LabNode, pattern: string) {
  const everything = [
    "find /etc/cni /opt/cni /etc/sysctl.d /run/flannel /run/cilium /var/lib/cni/networks /sys/fs/bpf",
    "ip -o link; ip route show table all; iptables-legacy-save; iptables-nft-save; nft list tables",
  ].join("; ");
  return on(node, `{ ${everything}; } 2>/dev/null | grep -iE '${pattern}' || true`);
}

/** Kills a node's running container of this name. Returns its id, or nothing if none runs. */
export function killContainer(node: LabNode, name: string) {
  const ctr = "ctr --namespace k8s.io";
  const named = `${ctr} containers list --quiet 'labels."io.kubernetes.container.name"==${name}'`;
  const running = `${ctr} tasks list --quiet | grep -Fx "$(${named})"`;
  return on(node, `for id in $(${running}); do echo "$id"; ${ctr} tasks kill --signal KILL "$id"; done`);
}
