// Stack files, before both the JSON Schema that editors use and the parser that decides.
import { readdirSync } from "node:fs";
import Ajv from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { stackSchema } from "../../../components/cluster-network/settings";
import { parseSettings } from "../../../components/core/config/section";
import { pages, readPage, tokensOf } from "../../../packaging/reference/markdown";
import { source } from "../support/files";
import { imported, sample } from "../support/inventories";

const validate = new Ajv({ allowUnionTypes: true, strictTypes: false }).compile(
  JSON.parse(readPage("stack.schema.json")),
);
const schemaErrors = (file: unknown) => (validate(file) ? [] : validate.errors!.map((error) => error.instancePath));

/** An example of one section need not name a plugin. */
function parserErrors({ config }: any) {
  const own = Object.entries(config).filter(([key]) => key.startsWith("weft:"));
  const args = { network: { plugin: "flannel" }, ...Object.fromEntries(own.map(([key, it]) => [key.slice(5), it])) };
  return parseSettings(stackSchema, args).problems?.map(({ path }) => path) ?? [];
}

/** A plugin's page may show only its own keys. YAML for other programs has neither those nor `weft:`. */
function stacksOn(page: string): [string, unknown][] {
  const plugin = /^docs\/plugins\/(.*)\.md$/.exec(page)?.[1];
  const isPlugin = parserErrors({ config: { "weft:network": { plugin } } }).length === 0;
  const blocks = tokensOf(readPage(page)).flatMap((it) => (it.type === "code" && it.lang === "yaml" ? it.text : []));
  return blocks.flatMap((block, index): [string, unknown][] => {
    if (!isPlugin && !/\bweft:\w/.test(block)) return [];
    const given = parse(block.replace("sha256:…", `sha256:${"0".repeat(64)}`));
    const config = block.includes("weft:") ? given : { "weft:network": { plugin, ...given } };
    return [[`${page}, example ${index + 1}`, "config" in given ? given : { config }]];
  });
}

const files = ["Pulumi.dev.yaml", ...readdirSync(source("examples/stacks")).map((file) => `examples/stacks/${file}`)];
const shown = pages.flatMap(stacksOn);

describe("both accept", () => {
  test.each([...files.map((file): [string, unknown] => [file, parse(readPage(file))]), ...shown])("%s", (_, file) => {
    expect([schemaErrors(file), parserErrors(file)]).toEqual([[], []]);
  });

  test("the examples that are found include whole stacks and a plugin's keys alone", () => {
    const expected = [
      "README.md, example 1",
      "docs/reference/settings.md, example 1",
      "docs/plugins/calico.md, example 2",
    ];
    expect(shown.map(([name]) => name)).toEqual(expect.arrayContaining(expected));
  });

  test.each(["calico", "flannel.yaml", "kismatic.yaml"])("what `weft import` makes of %s", async (name) => {
    expect(schemaErrors(JSON.parse((await imported(sample(name))).all).stack)).toEqual([]);
  });

  test.each([
    "{aws:region: eu-west-1, pulumi:tags: {a: b}, other:hosts: 1}",
    "{weft:kubeProxy: , weft:ssh: {user: }, weft:hosts: {w1: }}",
    'weft:ssh: {port: "2222", user: 1001}',
    'weft:join: {retryWithoutPreflight: "yes", ignorePreflightErrors: Swap, kubeletArgs: [--v=2]}',
    'weft:hosts: {a: {roles: etcd}, b: {roles: "worker, etcd", labels: {rack: 1, spot: true, bare: }}}',
    'weft:rollout: {waves: "1, 50%", probe: {tolerations: {operator: Exists}}}',
  ])("%s", (config) => {
    const file = { config: parse(config) };
    expect([schemaErrors(file), parserErrors(file)]).toEqual([[], []]);
  });
});

test.each([
  ["weft:netwrk: {plugin: flannel}", ""],
  ["weft:network: {plugin: flanel}", "/weft:network/plugin"],
  ["weft:network: {mtu: 1400}", "/weft:network"],
  ["weft:network: {plugin: flannel, bakend: vxlan}", "/weft:network"],
  ["weft:network: {plugin: flannel, encapsulation: ipip}", "/weft:network"],
  ["weft:network: {plugin: calico, backend: vxlan}", "/weft:network"],
  ["weft:network: {plugin: canal, mtu: large}", "/weft:network/mtu"],
  ["weft:network: {plugin: flannel, version: 0.28}", "/weft:network/version"],
  ["weft:network: {plugin: calico, pools: {blue: {blockSize: 26}}}", "/weft:network/pools/blue"],
  ["weft:network: {plugin: calico, pools: {blue: {cidr: [10.0.0.0/16]}}}", "/weft:network/pools/blue/cidr"],
  ["weft:network: {plugin: contiv, tenants: {a: {b: {subnt: 10.1.0.0/16}}}}", "/weft:network/tenants/a/b"],
  ["weft:network: {plugin: external, daemonSet: [a/b]}", "/weft:network/daemonSet"],
  ["weft:kubeProxy: {mode: iptable}", "/weft:kubeProxy/mode"],
  ["weft:cluster: {localBalancer: {managed: maybe}}", "/weft:cluster/localBalancer/managed"],
  ["weft:etcd: {prefix: /a}", "/weft:etcd"],
  ["weft:hosts: [w1]", "/weft:hosts"],
  ["weft:hosts: {w1: {adress: 10.0.0.21}}", "/weft:hosts/w1"],
  ["weft:hosts: {w1: {roles: [master]}}", "/weft:hosts/w1/roles/0"],
  ["weft:hosts: {w1: {ssh: {port: true}}}", "/weft:hosts/w1/ssh/port"],
  ["weft:rollout: {maxUnavailable: half}", "/weft:rollout/maxUnavailable"],
])("both refuse %s", (config, place) => {
  const file = { config: parse(config) };
  expect(schemaErrors(file)).toContain(`/config${place}`);
  expect(parserErrors(file)).not.toEqual([]);
});

describe("an encrypted value", () => {
  const errors = (config: string) => schemaErrors({ config: parse(config.replaceAll("$", "{secure: v1:abc}")) });

  test.each([
    "weft:cluster: {kubeconfig: $}",
    "weft:ssh: {privateKey: $, passphrase: $, password: $, sudoPassword: $, bastion: {address: b, password: $}}",
    "weft:hosts: {w1: {ssh: {password: $}, join: {token: $}}}",
    "weft:etcd: {endpoints: e, caCert: $, caKey: $}",
    "weft:network: {plugin: contiv, proxy: {certificate: $, privateKey: $}}",
  ])("fits a credential: %s", (config) => {
    expect(errors(config)).toEqual([]);
  });

  test.each(["weft:ssh: {knownHosts: $}", "weft:hosts: {w1: {nodeName: $}}", "weft:ssh: {password: {secrue: x}}"])(
    "does not fit %s",
    (config) => expect(errors(config)).not.toEqual([]),
  );
});

test("the file of a new stack is valid", () => {
  expect([null, { encryptionsalt: "v1:abc", environment: ["prod"] }].flatMap(schemaErrors)).toEqual([]);
});
