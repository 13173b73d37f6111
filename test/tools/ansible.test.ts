// Compares Weft's reading of an inventory with that of ansible-inventory.
import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { readSource } from "../../cli/import/source";
import { Sandbox } from "../unit/support/files";
import { readByWeft, sample } from "../unit/support/inventories";
import { requireProgram } from "./programs";

requireProgram("ansible-inventory");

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
  const inventory = sample("calico/inventory.ini");
  const listing = new Sandbox().write("list.json", listByAnsible([inventory], "--export"));
  // Without a group k8s_cluster, Ansible lists none of its variables.
  const { groups, variables } = readByWeft(listing)["gpu.example.com"]!;
  expect(groups).toEqual(["k8s_cluster", "kube_node"]);
  expect(variables).toMatchObject({ ansible_port: 2222, calico_mtu: 1300, node_labels: { pool: "gpu" } });
  expect(readSource(listing).notes[0]?.text).toContain("no group k8s_cluster");
});
