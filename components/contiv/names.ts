// Contiv's objects, under upstream's names where it has them.
import { inSystem } from "../core/kube/objects";

export const places = {
  netmaster: inSystem("contiv-netmaster"),
  netplugin: inSystem("contiv-netplugin"),
  ovs: inSystem("contiv-ovs"),
  etcdProxy: inSystem("contiv-etcd-proxy"),
  secret: inSystem("contiv-proxy-server-certs"),
  record: inSystem("weft-contiv"),
};

/** netplugin gives pods their network, so its agent has the plugin's own name. The others are named after their DaemonSets. */
export const pluginName = "contiv";

export const ports = { etcdProxy: 6669, netplugin: 9090, netmaster: 9999, authProxy: 10000 };

export const storeUrl = `http://127.0.0.1:${ports.etcdProxy}`;

/** netctl is copied to this folder on the control planes, so that it runs without a container runtime. */
export const netctlDir = "/opt/contiv/bin";

export function imageOf(name: "netplugin" | "auth_proxy", version: string): string {
  return `docker.io/contiv/${name}:${version}`;
}
