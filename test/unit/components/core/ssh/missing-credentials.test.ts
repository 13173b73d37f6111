import { beforeEach, expect, test, vi } from "vitest";
import { ClusterNetwork } from "../../../../../components";
import { Diagnostics } from "../../../../../components/core/config/diagnostics";
import { allowMissingCredentials } from "../../../../../components/core/ssh/missing-credentials";
import { check } from "../../../support/facts";
import { Sandbox } from "../../../support/files";
import { bareCluster, declared } from "../../../support/program";

beforeEach(() => {
  vi.stubEnv("SSH_AUTH_SOCK", undefined);
  vi.stubEnv("HOME", new Sandbox().root);
});

const hosts = { w1: {}, w2: {} };

function previewed(ssh: object) {
  const { plan, problems } = check({ hosts, ssh });
  const diagnostics = new Diagnostics();
  diagnostics.problems.push(...problems);
  allowMissingCredentials(diagnostics);
  return {
    due: plan.hosts.first.joins.filter(({ work }) => work).length,
    refused: diagnostics.problems.map(({ path }) => path),
    warnings: diagnostics.notices.map(({ text }) => text),
  };
}

test.each([{}, { privateKey: "~/.ssh/id_ed25519" }, { privateKey: "keys/prod", knownHosts: "/home/a/known_hosts" }])(
  "a preview with %j and no SSH files plans the joins, and says what it could not check",
  (ssh) => {
    expect(previewed(ssh)).toEqual({
      due: 2,
      refused: [],
      warnings: [
        "Not checked: the SSH logins that `pulumi up` needs, because this machine has no SSH key (weft:ssh.privateKey) " +
          "and no host key (weft:hosts.w1, weft:hosts.w2).",
      ],
    });
  },
);

test("a preview plans the logins through a bastion too", () => {
  expect(previewed({ bastion: "jump.example.com" })).toMatchObject({ due: 2, refused: [] });
});

test("a preview still refuses a host that the project's known_hosts lacks", () => {
  expect(previewed({ knownHosts: "known_hosts" }).refused).toEqual(["weft:hosts.w1", "weft:hosts.w2"]);
});

test("a preview still refuses an unknown host to someone who could log in", () => {
  expect(previewed({ password: "1234" })).toMatchObject({ refused: ["weft:hosts.w1", "weft:hosts.w2"], warnings: [] });
});

test("a preview still refuses a key that is no key", () => {
  const privateKey = new Sandbox().write("id.pub", "ssh-ed25519 AAAA");
  expect(previewed({ privateKey }).refused).toEqual(["weft:ssh.privateKey"]);
});

test("the preview declares the join, with a host key that no host has", async () => {
  await bareCluster();
  const { get } = await declared(
    (opts) => new ClusterNetwork("weft", { network: { plugin: "flannel" }, hosts }, opts),
    {
      preview: true,
    },
  );
  expect(get("weft-join-w1").inputs.create).toContain("join.sh");
  expect(JSON.stringify(get("weft-join-w1").inputs.connection)).toContain('"hostKey":"unknown"');
});
