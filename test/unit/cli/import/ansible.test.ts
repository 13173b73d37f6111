import { describe, expect, test } from "vitest";
import { readSource } from "../../../../cli/import/source";
import { Sandbox } from "../../support/files";
import { readByWeft } from "../../support/inventories";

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
