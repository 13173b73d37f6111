import { expect, test } from "vitest";
import { annotations } from "../../../../cluster/names";
import { bare, calico } from "../../support/calico";
import { plan } from "../../support/facts";
import { stack } from "../../support/hosts";

test("the pod templates stay as they are, since a change restarts every node's agent when Weft is upgraded", () => {
  const etcd = {
    endpoints: "https://192.0.2.1:2379",
    caCert: "/pki/ca",
    clientCert: "/pki/cert",
    clientKey: "/pki/key",
  };
  const onEtcd = { ...stack({ cp1: { roles: "control-plane" } }), etcd };
  const stacks = {
    calico: calico(),
    "calico with BGP and Typha": calico({ encapsulation: "none", typha: { replicas: 1 } }),
    "calico on etcd": calico({ datastore: "etcd" }, onEtcd),
    canal: calico({ plugin: "canal" }),
    "canal on etcd": calico({ plugin: "canal", datastore: "etcd" }, onEtcd),
  };
  const revisions = Object.entries(stacks).map(([name, args]) => {
    const { agent } = plan({ ...args, network: { ...args.network, version: "v3.32.1" } }, bare()).plugin;
    return `${name}: ${agent.daemonSet.metadata?.annotations?.[annotations.revision]}`;
  });
  expect(revisions).toMatchInlineSnapshot(`
    [
      "calico: f172775a53",
      "calico with BGP and Typha: e71a8f88bf",
      "calico on etcd: 17441bc97e",
      "canal: f92ded95ae",
      "canal on etcd: 5ceecc4f82",
    ]
  `);
});
