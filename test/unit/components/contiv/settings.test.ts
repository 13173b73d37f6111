import { expect, test } from "vitest";
import { describeProblems } from "../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../components/core/config/section";
import { contivSchema } from "../../../../components/contiv/settings";
import { selfSigned } from "../../support/certificates";
import { given, issuedPair, rsaPair } from "../../support/contiv";
import { Sandbox } from "../../support/files";

const problemsOf = (settings: object) =>
  parseSettings(stackSchema, { network: { plugin: "contiv", ...settings } }).problems ?? [];
const web = (settings: object) => ({ tenants: { blue: { web: { subnet: "10.10.0.0/16", ...settings } } } });

test("with no settings it routes, issues a certificate for a year, and names no infra subnet", () => {
  expect(contivSchema.parse({})).toEqual({
    forwardingMode: "routing",
    cniBinDir: "/opt/cni/bin",
    proxy: { validDays: 365, renewDays: 36 },
  });
});

test.each([
  ["1.2.1", "1.2.1"],
  ["v1.2.1", "1.2.1"],
  ["1.2.1-patched", "1.2.1-patched"],
])("version %s is the tag %s", (version, tag) => {
  expect(contivSchema.parse({ version }).version).toBe(tag);
});

test("a tenant's network gets its first host as gateway unless it names one, and names keep their case", () => {
  const db = { subnet: "10.11.0.0/24", gateway: "10.11.0.254", vlan: 7 };
  expect(contivSchema.parse({ tenants: { Blue: { Web: { subnet: "10.10.4.0/22" }, db } } }).tenants).toEqual([
    {
      name: "Blue",
      networks: [
        { name: "Web", subnet: "10.10.4.0/22", gateway: "10.10.4.1" },
        { name: "db", ...db },
      ],
    },
  ]);
});

test.each<[object, string, string]>([
  [{ version: "1.1.1" }, "version", "only Contiv 1.2.1"],
  [{ version: "1.2.10" }, "version", "only Contiv 1.2.1"],
  [{ forwardingMode: "routng" }, "forwardingMode", "Did you mean routing?"],
  [{ infraSubnet: "10.251.0.1/20" }, "infraSubnet", "Did you mean 10.251.0.0/20?"],
  [{ infraSubnet: "fd00::/24" }, "infraSubnet", "IPv4 range from /8 to /30"],
  [{ infraSubnet: "10.0.0.0/7" }, "infraSubnet", "from /8 to /30"],
  [{ infraSubnet: "10.0.0.0/31" }, "infraSubnet", "from /8 to /30"],
  [{ uplinks: "a-name-of-16-char" }, "uplinks", "an interface's name"],
  [{ vlan: 4095 }, "vlan", "from 1 to 4094"],
  [{ cniBinDir: "bin" }, "cniBinDir", "path"],
  [{ tenants: ["blue"] }, "tenants", "a map from each one's name"],
  [{ tenants: { my_team: {} } }, "tenants.my_team", "letters, digits, dots and hyphens"],
  [{ tenants: { ["a".repeat(65)]: {} } }, `tenants.${"a".repeat(65)}`, "up to 64"],
  [{ tenants: { blue: { "web-": { subnet: "10.10.0.0/16" } } } }, "tenants.blue.web-", "dots and hyphens"],
  [web({ gateway: "10.11.0.1" }), "tenants.blue.web.gateway", "no host of 10.10.0.0/16"],
  [web({ gateway: "10.10.0.0" }), "tenants.blue.web.gateway", "no host of 10.10.0.0/16"],
  [web({ vlan: 0 }), "tenants.blue.web.vlan", "from 1 to 4094"],
  [web({ gatway: "10.10.0.1" }), "tenants.blue.web.gatway", "Did you mean gateway?"],
  [{ proxy: { validDays: 30, renewDays: 30 } }, "proxy.renewDays", "Every run would renew it"],
])("%j is refused before the cluster is read", (settings, path, words) => {
  const problems = problemsOf(settings);
  expect(problems.map((each) => each.path)).toEqual([`weft:network.${path}`]);
  expect(describeProblems(problems)).toContain(words);
});

const { cert, key } = issuedPair;
const other = rsaPair();

test.each<[string, object, string, string]>([
  ["no key", { certificate: cert }, "privateKey", "Give both"],
  ["no certificate", { privateKey: key }, "certificate", "Give both"],
  ["another key", { certificate: cert, privateKey: other.key }, "privateKey", "not the key of the certificate"],
  ["its issuer first", { certificate: other.cert + cert, privateKey: key }, "privateKey", "first in its chain"],
  ["an elliptic key", given(selfSigned("/CN=proxy")).proxy, "privateKey", "knows only RSA"],
  ["the key in place of the certificate", { certificate: key, privateKey: key }, "certificate", "not a certificate"],
  ["a key on one line", { certificate: cert, privateKey: key.replaceAll("\n", "") }, "privateKey", "line breaks"],
  ["a file that is absent", { certificate: "/absent.pem", privateKey: key }, "certificate", "cannot be read"],
])("a pair with %s is refused, and the key is not shown", (_, proxy, path, words) => {
  const problems = problemsOf({ proxy });
  expect(problems.map((each) => each.path)).toEqual([`weft:network.proxy.${path}`]);
  expect(describeProblems(problems)).toContain(words);
  expect(describeProblems(problems)).not.toContain("PRIVATE KEY");
});

test("one file may hold both, and the chain is kept without the key", () => {
  const file = new Sandbox().write("proxy.pem", key + cert + other.cert);
  const { proxy } = contivSchema.parse({ proxy: { certificate: file, privateKey: file } });
  expect(proxy.given).toEqual({ cert: cert + other.cert, key });
});
