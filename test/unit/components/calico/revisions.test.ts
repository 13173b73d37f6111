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
  const revisionsOf = (version: string) =>
    Object.entries(stacks).map(([name, args]) => {
      const { agent } = plan({ ...args, network: { ...args.network, version } }, bare()).plugin;
      return `${name}: ${agent.daemonSet.metadata?.annotations?.[annotations.revision]}`;
    });
  expect(revisionsOf("v3.33.1")).toMatchInlineSnapshot(`
    [
      "calico: eee147d636",
      "calico with BGP and Typha: a8ed436761",
      "calico on etcd: 46ee36872d",
      "canal: 06857d0de7",
      "canal on etcd: 381fa5019a",
    ]
  `);
  expect(revisionsOf("v3.32.1")).toMatchInlineSnapshot(`
    [
      "calico: f172775a53",
      "calico with BGP and Typha: e71a8f88bf",
      "calico on etcd: 17441bc97e",
      "canal: f92ded95ae",
      "canal on etcd: 5ceecc4f82",
    ]
  `);
});
