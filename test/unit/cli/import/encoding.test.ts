import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Sandbox } from "../../support/files";
import { imported, kubespray, sample, twoHosts } from "../../support/inventories";

describe("bytes that are not UTF-8", () => {
  function importLatin1(files: Record<string, string>) {
    const sandbox = new Sandbox();
    for (const [name, text] of Object.entries({ hosts: twoHosts, ...files })) {
      writeFileSync(sandbox.write(name, ""), text, "latin1");
    }
    return imported(sandbox.path("hosts"));
  }
  const plan = readFileSync(sample("kismatic.yaml"), "utf8");

  test.each([
    ["hosts", `${twoHosts}w2 ansible_ssh_private_key_file=/home/zoé/key`, "hosts:7 (ansible_ssh_private_key_file)"],
    ["group_vars/all.yml", "a: 1\nnode_labels: {café: a}", "all.yml:2 (node_labels)"],
    ["group_vars/all.yml", "a: 1\nkube_proxy_strict_arp: true\u00a0", "all.yml:2 (kube_proxy_strict_arp)"],
    ["group_vars/all.yml", 'ansible_user: "{{ owner }}"\nowner: zoé', "all.yml:2 (owner)"],
    ["group_vars/all.json", '{\n"a": 1,\n"ansible_user": "zoé"\n}', "all.json:3 (ansible_user)"],
  ])("lose a value that is imported: %s %#", async (file, text, where) => {
    const { stack, lost } = await importLatin1({ [file]: text });
    expect(lost).toEqual([expect.stringContaining("has bytes that are not UTF-8")]);
    expect(lost[0]).toContain(where);
    expect(JSON.stringify(stack)).not.toContain("\ufffd");
  });

  test.each([
    [`${twoHosts}wé`, "hosts:7: This host's name"],
    [plan.replace("/ops/", "/zoé/"), "hosts:9: ssh_key"],
  ])("are refused in a host's name and in a Kismatic plan's value: %#", async (hosts, where) => {
    await expect(importLatin1({ hosts })).rejects.toThrow(`${where} has bytes that are not UTF-8`);
  });

  test("are harmless in what is not imported", async () => {
    const { stack, verdict } = await importLatin1({
      hosts: `${twoHosts}w2 owner=zoé ansible_password=é # é\n[web]\nwé`,
      "group_vars/all.yml": 'rack: {name: Orléans, mtu: 1400}\ncalico_mtu: "{{ rack.mtu }}"',
    });
    expect([stack.network.mtu, verdict]).toEqual([1400, "healthy"]);
    expect((await importLatin1({ hosts: plan.replace("shop", "café") })).verdict).toBe("healthy");
  });

  test("are reported in a variable's name, where they may be indentation", async () => {
    const { notes } = await importLatin1({ "group_vars/all.yml": "node_labels:\n\u00a0\u00a0pool: a" });
    expect(notes).toContain("all.yml:2: This variable's name has bytes that are not UTF-8");
  });
});

describe("a no-break space", () => {
  const noBreak = (text: string) => text.replaceAll("·", "\u00a0");

  test.each([
    ['ansible_ssh_private_key_file: "/my·/·key" # a·:', ""],
    ["ansible_ssh_private_key_file: |-\n  /my·/·key\nunused: a·b", ""],
    ["", "[all]\ncp1 ansible_ssh_private_key_file='/my·/·key'"],
    ["", '[all:vars]\nansible_ssh_private_key_file="/my·/·key"'],
  ])("stays inside a value: %#", async (variables, more) => {
    const { stack } = await kubespray(noBreak(variables), twoHosts + noBreak(more));
    expect((stack.ssh ?? stack.hosts.cp1.ssh).privateKey).toBe(noBreak("/my·/·key"));
  });

  test("indents and separates in INI as a space does", async () => {
    const hosts = `${twoHosts}·w2·ip=10.0.0.22·ansible_user=ops·#·a\n·[all:vars]·\n·calico_mtu·=·1400·;·b`;
    const { stack } = await kubespray("", noBreak(hosts));
    expect(stack.network.mtu).toBe(1400);
    expect(stack).toEqual((await kubespray("", hosts.replaceAll("·", " "))).stack);
  });

  test.each([
    "node_labels:\n··pool: a",
    "a: 1\ncalico_mtu:·1400",
    "a: 1\nkube_proxy_strict_arp: true·",
    "a: 1\nansible_user: ops·# a",
    'a: 1\nansible_user: "ops"·# a',
    "node_taints:\n  -·a:NoSchedule",
    '{\n··"calico_mtu": 1400}',
  ])("is named where it indents or separates in YAML or JSON: %j", async (text) => {
    await expect(kubespray(noBreak(text))).rejects.toThrow("all.yml:2: This line has a no-break space");
  });

  test("is named in SSH's arguments, where it would hide a jump host", async () => {
    const { lost } = await kubespray(noBreak('ansible_ssh_common_args: "-C·-J·gate"'));
    expect(lost).toEqual([expect.stringMatching(/all\.yml:1 .*no-break space/)]);
  });
});
