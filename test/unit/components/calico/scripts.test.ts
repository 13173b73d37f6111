import { existsSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Sandbox, source } from "../../support/files";

test("retire-files.sh renames files and dangling links, and can be repeated", () => {
  const box = new Sandbox();
  const files = [box.write("net.d/10 old.conf", "old"), box.path("net.d/link.conf"), box.path("net.d/absent.conf")];
  box.write("net.d/10 old.conf.retired", "stale");
  symlinkSync("nowhere", files[1]!);
  const retire = () => box.run(["sh", source("cluster/nodes/retire-files.sh"), ".retired", ...files]).status;
  expect([retire(), retire(), readdirSync(box.path("net.d")), box.read("net.d/10 old.conf.retired")]).toEqual([
    0,
    0,
    ["10 old.conf.retired", "link.conf.retired"],
    "old",
  ]);
});

test.each([
  ["is there", "echo x >subnet.env", "", 0],
  ["comes", "", "echo x >subnet.env", 1],
  ["never comes", "", "", 3],
])("after-flannel.sh starts the program when the file %s", (_, before, meanwhile, naps) => {
  const box = new Sandbox();
  box.run(["sh", "-c", before]);
  box.program("sleep", `echo nap; ${meanwhile}`);
  const { stdout } = box.run(["sh", source("components/canal/after-flannel.sh"), "subnet.env", "3", "echo", "a b"]);
  expect(stdout).toBe(`${"nap\n".repeat(naps)}a b\n`);
});

describe("install-certificates.sh", () => {
  const copies = ["ca_cert.crt", "cert.crt", "key.pem"];

  function node() {
    const box = new Sandbox();
    for (const name of ["ca", "cert", "key"]) box.write(`pki/${name}`, name);
    box.write("copy/key.pem", "old key");
    const script = source("components/canal/install-certificates.sh");
    return {
      box,
      install: (files = ["pki/ca", "pki/cert", "pki/key"]) =>
        box.run(["sh", script, "report", "copy", ...files]).status,
      contents: () => readdirSync(box.path("copy")).map((name) => box.read(`copy/${name}`)),
      mode: (name: string) => statSync(box.path(name)).mode & 0o777,
    };
  }

  test("replaces the copy with one that only root can read", () => {
    const { box, install, contents, mode } = node();
    expect([install(), readdirSync(box.path("copy")), contents()]).toEqual([0, copies, ["ca", "cert", "key"]]);
    expect([mode("copy/key.pem"), mode("copy")]).toEqual([0o600, 0o750]);
  });

  test("can be given the copy itself, as an older Canal has left it", () => {
    const { install, contents } = node();
    install();
    expect([install(copies.map((name) => `copy/${name}`)), contents()]).toEqual([0, ["ca", "cert", "key"]]);
  });

  test("does not close a folder that has other files", () => {
    const { box, install, mode } = node();
    box.write("copy/theirs");
    const before = mode("copy");
    expect([install(), mode("copy")]).toEqual([0, before]);
  });

  test.each(["pki/absent", "pki/empty"])("changes nothing with %s", (key) => {
    const { box, install, contents } = node();
    box.write("pki/empty");
    expect([install(["pki/ca", "pki/cert", key]), contents()]).toEqual([1, ["old key"]]);
    expect(box.read("report")).toContain(`the node lacks ${key}`);
  });
});

describe("old-calico.sh", () => {
  function takeOver(files: Record<string, string>, rule = "keep") {
    const box = new Sandbox();
    for (const [name, content] of Object.entries({ unit: "[Service]\n", ...files })) box.write(name, content);
    box.program("uname", "echo Host.Example");
    box.program(
      "systemctl",
      `if [ "$1" = cat ]; then cat unit; else printf 'EnvironmentFiles=%s (ignore_errors=yes)\\n' absent calico.env; fi`,
    );
    const script = source("components/calico/old-calico.sh");
    const args = ["calico.service", "proc", "state/nodename", rule, "absent.conf", "10-calico.conf"];
    const { status, stdout } = box.run(["env", "NODE_NAME=w1", "sh", script, ...args]);
    return { status, stdout, kept: existsSync(box.path("state/nodename")) ? box.read("state/nodename") : undefined };
  }

  const sources: [string, Record<string, string>][] = [
    ["running", { "proc/7/comm": "calico\n", "proc/7/environ": "FELIX_FELIXHOSTNAME=running\0" }],
    ["running", { "proc/7/comm": "calico-node\n", "proc/7/environ": "A=1\0FELIX_FELIXHOSTNAME=running\0" }],
    ["written", { unit: "ExecStart=/usr/bin/docker run -e NODENAME=written \\\n  calico/node:v3.24.1\n" }],
    ["stored", { "state/nodename": "stored" }],
    ["configured", { "10-calico.conf": '{ "nodename": "configured", "type": "calico" }' }],
    ["host.example", {}],
  ];

  test.each(sources)("keeps the name %s over those that are less sure", (name) => {
    const lessSure = sources.slice(sources.findIndex(([each]) => each === name));
    const files = Object.fromEntries(lessSure.flatMap(([, own]) => Object.entries(own)));
    expect(takeOver(files)).toEqual({ status: 0, stdout: `${name}\n`, kept: name });
  });

  test.each<[Record<string, string>, string]>([
    [{ unit: 'Environment="NODENAME=a"\nEnvironment=NODENAME=drop-in\n' }, "drop-in"],
    [{ unit: "ExecStart=run -e NODENAME=${CALICO_NODENAME}\n", "calico.env": "CALICO_NODENAME='a.b'" }, "a.b"],
    [{ unit: "# NODENAME=a\nEnvironment=NODENAME=node-%H OTHER_NODENAME=b\n" }, "host.example"],
    [{ "proc/7/comm": "bash\n", "proc/7/environ": "FELIX_FELIXHOSTNAME=a\0" }, "host.example"],
    [{ unit: "# calico/node:v2.6.2\nExecStart=run calico/node:v3.2.1\n" }, "host.example"],
  ])("reads %j as %s", (files, name) => {
    expect(takeOver(files).kept).toBe(name);
  });

  test.each(["unit", "calico.env"])("refuses a Calico 2.x in the %s", (file) => {
    expect(takeOver({ [file]: "IMAGE=quay.io/calico/node:v2.6.2\n" })).toEqual({
      status: 1,
      stdout: expect.stringMatching(/runs calico\/node:v2\.6\.2.*needs a migration/),
      kept: undefined,
    });
  });

  test("on the Kubernetes datastore takes no name but the Node's", () => {
    expect(takeOver({ "calico.env": "NODENAME=w1" }, "require")).toMatchObject({ status: 0, kept: "w1" });
    expect(takeOver({ "calico.env": "NODENAME=legacy" }, "require")).toEqual({
      status: 1,
      stdout: expect.stringContaining("calls this node legacy"),
      kept: undefined,
    });
  });
});
