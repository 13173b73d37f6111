import { expect, test } from "vitest";
import { describeProblems } from "../../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../../components/core/config/section";
import { selfSigned } from "../../../support/certificates";

const network = { plugin: "flannel" };
const accepted = (args: object) => stackSchema.parse({ network, ...args });
const refusal = (args: object) => describeProblems(parseSettings(stackSchema, { network, ...args }).problems ?? []);
const endpoints = "192.0.2.1";

test.each([
  ["Local", "local"],
  ["api.example.com", "api.example.com:6443"],
  ["https://API.example.com:8443/", "api.example.com:8443"],
  ["[FD00::0001]:6443", "[fd00::1]:6443"],
])("reads the endpoint %s", (apiEndpoint, expected) => {
  expect(accepted({ cluster: { apiEndpoint } }).cluster.apiEndpoint).toBe(expected);
});

test.each([
  ["jump", { address: "jump" }],
  ["me@corp@192.0.2.1:2200", { user: "me@corp", address: "192.0.2.1", port: 2200 }],
  ["fd00::1", { address: "fd00::1" }],
  [
    { address: "jump", port: "22" },
    { address: "jump", port: 22 },
  ],
  [false, "none"],
])("reads the bastion %j", (bastion, expected) => {
  expect(accepted({ ssh: { bastion } }).ssh.bastion).toEqual(expected);
});

test("reads labels and taints as kubectl or a manifest writes them", () => {
  const written = [
    {
      labels: { "node-role.kubernetes.io/gpu": null, ssd: true, rack: 7 },
      taints: [{ key: "gpu", value: true, effect: "noschedule" }, "spot:NoExecute"],
    },
    { labels: "node-role.kubernetes.io/gpu=, ssd=true,rack=7", taints: "gpu=true:NoSchedule, spot:NoExecute" },
  ];
  for (const w1 of written) {
    expect(accepted({ hosts: { w1 } }).hosts[0]).toMatchObject({
      labels: { "node-role.kubernetes.io/gpu": "", ssd: "true", rack: "7" },
      taints: [
        { key: "gpu", value: "true", effect: "NoSchedule" },
        { key: "spot", effect: "NoExecute" },
      ],
    });
  }
});

test("takes hosts behind one address on different ports", () => {
  const at = (port: number) => ({ address: "192.0.2.1", ssh: { port } });
  expect(accepted({ hosts: { w1: at(2221), w2: at(2222) } }).hosts).toHaveLength(2);
  expect(refusal({ hosts: { w1: at(2221), w2: at(2221) } })).toContain("same address 192.0.2.1, port 2221");
});

test("reads a CA with any line endings", () => {
  const { cert, key } = selfSigned("/CN=etcd-ca");
  const etcd = { endpoints, caCert: `a comment\r\n${cert.replaceAll("\n", "\r\n")}`, caKey: key };
  expect(accepted({ etcd }).etcd).toMatchObject({
    endpoints: ["https://192.0.2.1:2379"],
    credentials: { source: "config", caCert: cert, renewDays: 36 },
  });
  expect(refusal({ etcd: { ...etcd, caKey: selfSigned("/CN=other").key } })).toMatch(
    /caKey\s+That is not the key of caCert/,
  );
});

test.each<[object, string]>([
  [{ cluster: { apiEndpoint: "localhost:6443" } }, "Write `local`"],
  [{ cluster: { apiEndpoint: "http://api" } }, "not an endpoint"],
  [{ cluster: { localBalancer: { port: 8081 } } }, "`port` is the same"],
  [{ ssh: { bastion: "one,two" } }, "not one host"],
  [{ ssh: { bastion: { user: "ops" } } }, "has no address"],
  [{ join: { ignorePreflightErrors: "Swap,All" } }, "retryWithoutPreflight"],
  [{ join: { kubeletArgs: { "node-ip": "192.0.2.1" } } }, "nodeIp"],
  [{ join: { kubeletArgs: { v: "2 --anonymous-auth" } } }, "would not reach the kubelet whole"],
  [{ hosts: { w1: { state: "remove" } } }, "Did you mean removed?"],
  [{ hosts: { w1: { rejoin: false } } }, "Every new value counts"],
  [{ hosts: { w1: { labels: { "node-role.kubernetes.io/control-plane": "" } } } }, "not the stack's to set"],
  [{ hosts: { w1: { labels: { pool: "a b" } } } }, "not a label's value"],
  [{ hosts: { w1: { taints: "gpu=true" } } }, "not a taint"],
  [{ etcd: {} }, "weft:etcd.endpoints"],
  [{ etcd: { endpoints: "http://a,https://b" } }, "Use https for all"],
  [{ etcd: { endpoints, clientCert: "/etc/ssl/a.pem" } }, "three paths"],
  [{ etcd: { endpoints, validDays: 30, renewDays: 30 } }, "Every run would renew"],
])("refuses %j", (args, words) => {
  expect(refusal(args)).toContain(words);
});

test("never shows a secret that it refuses", () => {
  const ssh = { password: ["hunter2"], sudoPassword: ["hunter2"], bastion: { address: "a", passphrase: ["hunter2"] } };
  const text = refusal({ ssh, join: { token: "hunter2" }, etcd: { endpoints, caKey: "hunter2" } });
  expect(text).toContain("5 problems");
  expect(text).not.toContain("hunter2");
});
