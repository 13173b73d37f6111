import { spawnSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { readSource } from "../../../../cli/import/source";
import { Sandbox, source } from "../../support/files";

const hasAnsible = spawnSync("sh", ["-c", "command -v ansible-inventory"]).status === 0;

/** Each host's groups and variables. */
function readByWeft(path: string) {
  const read = readSource(path);
  if (read.kind === "plan") throw new Error("It was taken for a plan.");
  const layers = read.inventory.layers();
  return Object.fromEntries(
    [...read.inventory.hosts.values()].map((host) => {
      const entries = layers.get(host.name)!.flatMap((layer) => [...layer.values()]);
      const variables = Object.fromEntries(entries.reverse().map(({ key, value }) => [key, value]));
      return [host.name, { groups: [...read.inventory.groupsOf(host)].sort(), variables }];
    }),
  );
}

function listByAnsible(paths: string[], ...options: string[]) {
  const env = { ...process.env, ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED: "true", LC_ALL: "C.UTF-8" };
  const args = [...paths.flatMap((path) => ["-i", path]), "--list", ...options];
  const { status, stdout, stderr } = spawnSync("ansible-inventory", args, { env, input: "", encoding: "utf8" });
  expect(status, stderr).toBe(0);
  return stdout;
}

function hostsIn(listing: string) {
  const { _meta: meta, ...groups } = JSON.parse(listing) as Record<string, any>;
  const members = (name: string): string[] => [
    ...(groups[name]?.hosts ?? []),
    ...(groups[name]?.children ?? []).flatMap(members),
  ];
  const named = Object.keys(groups).flatMap((name) => (name === "all" ? [] : { name, hosts: members(name) }));
  const groupsOf = (host: string) => named.flatMap(({ name, hosts }) => (hosts.includes(host) ? name : [])).sort();
  return Object.fromEntries(
    members("all").map((host) => [host, { groups: groupsOf(host), variables: meta.hostvars[host] ?? {} }]),
  );
}

const iniValues = String.raw`1|-3|+4|010|00|1_000|0x1f|0o17|1.10|1e3|.5|True|true|None|yes|10.0.0.1|10.0.0.0/8|eth0|a=b|1,2|(1)|(1,)|[1,2]|[]|[a]|{'a':[1,None]}|"1"|'x y'|"'5'"|"[1, 'b']"|'a\\.b'|"a#b"|"{{ x }}"|v1.2|`;
const yamlValues = String.raw`y|n|yes|No|ON|oFF|~|null|010|08|0x1f|0b11|0o17|1_000|1:30|22:22:61|1.10|1e3|1.0e+3|.5|-0.5|+1|"010"|'no'|!!str 5|10.0.0.1|fd00::1|[a, on]|{a: 0644}|"a\tb"|'a\\.b'|a # b|`;

const syntax = {
  hosts: [
    "lone",
    "[ranges] # with a comment",
    "a[1:3] n=1",
    "b[08:11].example.com:2222",
    "c[a:e:2]-[0:1]",
    "d[001:010:4]",
    "e[:2]",
    "f[y:B]",
    "10.0.0.[1:2]:2200",
    "[fd00::1]:2201",
    "fd00::2",
    "[again]",
    "a1:23 n=2 m=a#b",
    "; a comment",
    `values ${iniValues
      .replaceAll("|", "\n")
      .replace(/^/gm, (_, at: number) => `v${at}=`)
      .replaceAll("\n", " ")}`,
    "[again:vars]",
    ...iniValues.split("|").map((value, index) => `g${index} = ${value}`),
  ].join("\n"),
  "group_vars/ranges.yaml": yamlValues
    .split("|")
    .map((value, index) => `y${index}: ${value}`)
    .join("\n"),
  "host_vars/lone/a.yml": "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: 1\nd: 2\ne: 1",
  "host_vars/lone/b/deeper.json": '{"e": 1e3}',
  "host_vars/lone/c.txt": "e: unread",
  "host_vars/lone/.d.yml": "e: unread",
  "host_vars/lone.yml": "e: unread",
};

const names = ["p", "q", "r", "s"];
const given = fc.record({ inline: fc.subarray(names), filed: fc.subarray(names), asFolder: fc.boolean() });
const cluster = fc.record({
  groups: fc.array(
    fc.record({
      given,
      letter: fc.constantFrom("a", "b", "Z", "_"),
      priority: fc.option(fc.integer({ min: 0, max: 3 }), { freq: 2 }),
      parents: fc.subarray([0, 1, 2, 3], { maxLength: 2 }),
    }),
    { minLength: 5, maxLength: 5 },
  ),
  hosts: fc.array(fc.record({ given, groups: fc.subarray([0, 1, 2, 3, 4], { minLength: 1 }) }), { minLength: 2 }),
});

/** Many small inventories as one, in INI and in YAML. Each value tells where it was set. */
function generate(sandbox: Sandbox) {
  const ini: string[] = ["[all:vars]", "p=all-inline", "q=all-inline"];
  const yaml: Record<string, any> = { all: { vars: { p: "all-inline", q: "all-inline" } } };
  sandbox.write("group_vars/all", "q: all-filed\nr: all-filed");
  const place = (
    kind: string,
    name: string,
    { inline, filed, asFolder }: { inline: string[]; filed: string[]; asFolder: boolean },
  ) => {
    const values = (keys: string[], value: string) => Object.fromEntries(keys.map((key) => [key, `${name}-${value}`]));
    sandbox.write(`${kind}/${name}${asFolder ? "/10.yml" : ".yml"}`, stringify(values(filed, "filed")));
    if (asFolder) sandbox.write(`${kind}/${name}/9`, stringify(values(filed.slice(1), "later")));
    return values(inline, "inline");
  };
  const assignments = (variables: object) => Object.entries(variables).map((pair) => pair.join("="));
  fc.sample(cluster, 25).forEach(({ groups, hosts }, run) => {
    const nameOf = (index: number) => `${groups[index]!.letter}${run}_${index}`;
    groups.forEach(({ given, priority, parents }, index) => {
      const name = nameOf(index);
      const vars = {
        ...place("group_vars", name, given),
        ...(priority !== null && { ansible_group_priority: priority }),
      };
      ini.push(`[${name}]`, `[${name}:vars]`, ...assignments(vars));
      yaml[name] = { vars, hosts: {}, children: {} };
      for (const parent of parents.filter((each) => each < index).map(nameOf)) {
        ini.push(`[${parent}:children]`, name);
        yaml[parent].children[name] = null;
      }
    });
    hosts.forEach((host, index) => {
      const name = `h${run}-${index}`;
      const variables = place("host_vars", name, host.given);
      for (const group of host.groups.map(nameOf)) {
        ini.push(`[${group}]`, [name, ...assignments(variables)].join(" "));
        yaml[group].hosts[name] = { ...variables };
      }
    });
  });
  return [sandbox.write("hosts.ini", ini.join("\n")), sandbox.write("hosts.yml", stringify(yaml))] as const;
}

describe.skipIf(!hasAnsible)("beside ansible-inventory, which must be installed", () => {
  test("ranges, ports, literals, scalars and folders of variables read the same", () => {
    const sandbox = new Sandbox();
    for (const [name, text] of Object.entries(syntax)) sandbox.write(name, text);
    const expected = hostsIn(listByAnsible([sandbox.path("hosts")]));
    expect(Object.keys(expected)).toHaveLength(29);
    expect(readByWeft(sandbox.path("hosts"))).toEqual(expected);
  });

  test("generated inventories have the same groups, and the same variables win", () => {
    const sandbox = new Sandbox();
    const [ini, yaml] = generate(sandbox);
    const listing = listByAnsible([yaml]);
    const expected = hostsIn(listing);
    expect(Object.keys(expected).length).toBeGreaterThan(50);
    expect(readByWeft(yaml)).toEqual(expected);
    expect(readByWeft(ini)).toEqual(hostsIn(listByAnsible([ini])));
    expect(readByWeft(sandbox.write("list/out", listing))).toEqual(expected);
  });

  test("a listing with --export reads as its inventory does", () => {
    const inventory = join(source("test/unit/fixtures/inventories"), "calico/inventory.ini");
    const listing = new Sandbox().write("list.json", listByAnsible([inventory], "--export"));
    // Without a group k8s_cluster, Ansible lists none of its variables.
    const { groups, variables } = readByWeft(listing)["gpu.example.com"]!;
    expect(groups).toEqual(["k8s_cluster", "kube_node"]);
    expect(variables).toMatchObject({ ansible_port: 2222, calico_mtu: 1300, node_labels: { pool: "gpu" } });
    expect(readSource(listing).notes[0]?.text).toContain("no group k8s_cluster");
  });
});

describe("what is refused", () => {
  const bomb = Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(9)}]`).join("\n");
  test.each([
    ["a huge range", "[kube_node]\nw[1:99999999999]", /:2: This range has over 10000 hosts/],
    ["ranges that multiply", "w[1:999][1:999][1:999]", /:1: This range has over/],
    ["ranges that add up", "a[1:9000]\nb[1:9000]", /:2: The inventory has over 10000 hosts/],
    ["one range over and over", "a[1:9000]\n".repeat(9000), /lists its hosts too many times/],
    ["a backward range", "w[5:1]", /:1: This range of hosts ends before/],
    ["a stride of nothing", "w[1:5:0]", /:1: That is not a range/],
    ["uneven padding", "w[01:100]", /:1: That is not a range/],
    ["aliases that multiply", `a0: &a0 x\n${bomb}`, /too large or too deep/],
    ["an alias of itself", "a: &a [*a]", /too large or too deep/],
    ["endless brackets", `{"a":${"[".repeat(20_000)}${"]".repeat(20_000)}}`, /not valid YAML|too deep/],
    ["a large INI file", "# x\n".repeat(600_000), /is over 2 MB/],
    ["a large YAML file", `---\n${"# x\n".repeat(600_000)}`, /is over 2 MB/],
    ["any larger file", " ".repeat(33 * 2 ** 20), /is over 32 MB/],
    ["a binary file", "\x7fELF\0\0", /is not text/],
    ["a script", "#!/bin/sh\necho {}", /is a program, and Weft runs none/],
    ["a plugin's settings", "plugin: amazon.aws.aws_ec2", /sets up a plugin/],
    ["a vault", "$ANSIBLE_VAULT;1.1;AES256\n6162", /is encrypted/],
    ["other YAML", "kind: Config", /neither an Ansible inventory nor a Kismatic plan/],
    ["a misspelt child", "[a:children]\nb", /:2: There is no group b/],
    ["a misspelt group's variables", "[a]\n[b:vars]\nx=1", /:2: There is no group b/],
    ["a loop of groups", "[a:children]\nb\n[b:children]\na", /is among its own children/],
    ["a section with a space", "[kube node]", /:1: A section is/],
    ["a variable among hosts", "[a]\nx=hunter2", /:2: A host's name must come first/],
    ["a bare word", "w1 ansible_password=a hunter2", /:1: A variable must be written name=value/],
    ["an open quote", "w1 ansible_password='hunter2", /:1: A quote on this line is not closed/],
    ["broken YAML", 'all:\n  vars:\n    ansible_password: "hunter2\n', /:\d: This is not valid YAML/],
    ["a tab among spaces", "all:\n  hosts:\n\tw1:", /:3: .* indent with spaces/],
    ["an empty file", "\n", /is empty\./],
    ["Markdown", "```ini\nw1\n```", /:1: This is Markdown/],
    ["a list of hosts", "all:\n  hosts:\n    - w1", /:2: hosts must be a map/],
    ["a host that is not indented", "all:\n  hosts:\n  w1:", /:3: Group all takes only hosts/],
    ["a template without quotes", "all:\n  vars:\n    a: {{ b }}", /:3: A key must be text/],
  ])("%s", (_, text, message) => {
    const path = new Sandbox().write("hosts", text);
    expect(() => readByWeft(path)).toThrow(message);
    expect(() => readByWeft(path)).not.toThrow(/hunter2/);
  });

  test("a file that is not there", () => {
    expect(() => readSource(new Sandbox().path("none"))).toThrow(/none cannot be read: no such file or directory\.$/);
  });
});

describe("a folder", () => {
  const ini = "[kube-master]\ncp1 ansible_host=10.0.0.11\n[kube-node]\nw1";
  const folder = (files: Record<string, string>) => {
    const sandbox = new Sandbox();
    for (const [name, text] of Object.entries(files)) sandbox.write(name, text);
    return sandbox.root;
  };

  test("is read as one inventory, without its backups and the empty sample", () => {
    const root = folder({
      "hosts.ini": ini,
      "hosts.ini.bak": "[kube-master]\nold",
      "inventory.ini": "[all]\n[kube_node]",
      "more.yml": "kube_node:\n  hosts:\n    w2:",
      "same.yml": "kube_control_plane: {hosts: {cp1: {ip: 10.0.0.11}}}\nkube_node: {hosts: {w1: }}",
      "README.md": "Not an inventory at all.",
    });
    expect(Object.keys(readByWeft(root))).toEqual(["cp1", "w1", "w2"]);
    expect(readByWeft(root).cp1?.variables).toEqual({ ansible_host: "10.0.0.11", ip: "10.0.0.11" });
  });

  test.each([
    [{ a: ini, b: `${ini}\nw2` }, /a and .*b differ on the roles of w2\. Name the file/],
    [{ a: ini, b: ini.replace(".11", ".12") }, /differ on ansible_host of cp1/],
    [{ a: ini, b: "cluster: {networking: {}}" }, /Name the one that counts/],
    [{ "prod/hosts": ini }, /No file in .* lists a host\. Name the inventory, perhaps in .*prod/],
  ])("is refused when it may mean several clusters: %#", (files, message) => {
    expect(() => readSource(folder(files))).toThrow(message);
  });

  test("names what it does not read", () => {
    const root = folder({
      hosts: ini,
      "cloud.py": "#!/usr/bin/python3",
      "group_vars/all/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n6162",
      "group_vars/all.yml": "a: 1",
      "group_vars/k8s-cluster.yml": "a: 1",
      "host_vars/CP1.yml": "a: 1",
    });
    expect(readSource(root).notes.map(({ level, where }) => `${level} ${where?.slice(root.length)}`)).toEqual([
      "lost /cloud.py",
      "lost /group_vars/all/vault.yml:1",
      "warning /group_vars/all.yml",
      "warning /group_vars/k8s-cluster.yml",
      "warning /host_vars/CP1.yml",
    ]);
  });

  test("says so when a file of variables is Markdown", () => {
    const root = folder({ hosts: ini, "group_vars/all.yml": "```yaml\na: 1\n```" });
    expect(() => readSource(root)).toThrow(/all\.yml:1: This is Markdown/);
  });
});
