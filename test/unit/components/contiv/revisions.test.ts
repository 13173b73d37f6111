import { expect, onTestFinished, test, vi } from "vitest";
import { annotations } from "../../../../cluster/names";
import { bridged, contiv, planned } from "../../support/contiv";

test("the pod templates stay as they are, since a change restarts every node's agent when Weft is upgraded", () => {
  // netmaster's template holds the day on which its certificate expires.
  vi.setSystemTime("2030-01-01");
  onTestFinished(() => void vi.useRealTimers());
  const etcd = {
    endpoints: ["https://192.0.2.1:2379", "https://etcd.example.com:2379"],
    caCert: "/pki/ca",
    clientCert: "/pki/cert",
    clientKey: "/pki/key",
  };
  const stacks = { plain: contiv(), "bridged, with TLS": contiv(bridged, { etcd }) };
  const revisions = Object.entries(stacks).flatMap(([name, args]) =>
    planned(args).agents.map(
      ({ agent }) => `${agent.name}, ${name}: ${agent.daemonSet.metadata?.annotations?.[annotations.revision]}`,
    ),
  );
  expect(revisions).toMatchInlineSnapshot(`
    [
      "contiv-etcd-proxy, plain: f24d853903",
      "contiv-ovs, plain: fc3785bb93",
      "contiv-netmaster, plain: bac36dc914",
      "contiv, plain: b8b5f9b983",
      "contiv-etcd-proxy, bridged, with TLS: 0e2801634e",
      "contiv-ovs, bridged, with TLS: fc3785bb93",
      "contiv-netmaster, bridged, with TLS: bac36dc914",
      "contiv, bridged, with TLS: aa34881353",
    ]
  `);
});
