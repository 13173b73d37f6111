import { describe, expect, test, vi } from "vitest";
import { hostsSchema } from "../../../../../components/core/config/hosts";
import { sshSchema } from "../../../../../components/core/config/ssh";
import { newKey } from "../../../support/certificates";
import { check, plan } from "../../../support/facts";
import { Sandbox } from "../../../support/files";
import { stack } from "../../../support/hosts";

describe("logins on a machine without OpenSSH", () => {
  const hostKeyFrom = (knownHosts: string) => check(stack({ w1: {} }, { port: 2222 }, knownHosts));

  test("prefer Ed25519, and refuse a host with no usable key", () => {
    const both = "[w1]:2222 ecdsa-sha2-nistp256 EC\n[w1]:2222 ssh-ed25519 ED";
    expect(hostKeyFrom(both).plan.hosts.first.joins[0]!.work!.login).toMatchObject({
      host: "w1",
      port: 2222,
      hostKey: "ssh-ed25519 ED",
    });
    expect(hostKeyFrom("[w1]:2200 ssh-ed25519 ED").refusal).toContain("ssh-keyscan -p 2222 w1 >>");
    expect(hostKeyFrom("[w1]:2222 ssh-rsa RSA").refusal).toMatch(
      /has no Ed25519 or ECDSA key for \[w1\]:2222.*install OpenSSH/s,
    );
  });

  test("take a key that is known by the host's name, where its address has none", () => {
    const hostKey = (knownHosts: string) =>
      plan(stack({ w1: { address: "192.0.2.21" } }, {}, knownHosts)).hosts.first.joins[0]!.work!.login.hostKey;
    expect(hostKey("w1 ssh-ed25519 NAME")).toBe("ssh-ed25519 NAME");
    expect(hostKey("192.0.2.21 ssh-ed25519 ADDRESS\nw1 ssh-ed25519 NAME")).toBe("ssh-ed25519 ADDRESS");
  });

  const [open, locked] = [newKey(), newKey(" x ")];

  test("take a key's text, or its path with ~", () => {
    const box = new Sandbox();
    box.write("id", open.replaceAll("\n", "\r\n"));
    vi.stubEnv("HOME", box.root);
    for (const privateKey of ["~/id", open]) {
      expect(plan(stack({ w1: {} }, { privateKey })).hosts.first.joins[0]!.work!.login.privateKey).toBe(open);
    }
  });

  test("refuse a key that cannot be used, without showing it", () => {
    const refusal = (privateKey: string) => check(stack({ w1: {} }, { privateKey })).refusal;
    expect(refusal("/nowhere")).toMatch(/"\/nowhere"\s+That file cannot be read/);
    expect(refusal(new Sandbox().write("id.pub", "ssh-ed25519 AAAA"))).toContain("not a private key");
    expect(refusal(locked)).toMatch(/privateKey\s+The key has a passphrase/);
    expect(refusal("b3BlbnNzaC1rZXk")).not.toContain("b3Blbn");
  });

  test("refuse to go without both key and agent", () => {
    const args = stack({ w1: {} });
    vi.stubEnv("SSH_AUTH_SOCK", undefined);
    expect(check(args).refusal).toContain("no SSH agent runs");
  });

  const loginOf = (args: object) => plan(args).hosts.first.joins[0]!.work!.login;

  test("try the passphrase before any host is touched, and need none for a key that has none", () => {
    const refusal = (privateKey: string, passphrase: string) =>
      check(stack({ w1: {} }, { privateKey, passphrase })).problems;
    expect([refusal(locked, " x "), refusal(open, " x ")]).toEqual([[], []]);
    expect(refusal(locked, "x")).toMatchObject([{ reason: expect.stringContaining("the passphrase is wrong") }]);
  });

  test("take a password in place of key and agent, and offer it to sudo", () => {
    const args = stack({ w1: {} }, { user: "ops", password: "1234" });
    vi.stubEnv("SSH_AUTH_SOCK", undefined);
    expect(loginOf(args)).toMatchObject({ password: "1234", sudoPassword: "1234" });
  });

  test("lay a host's settings over the stack's, and keep its user and password from the bastion", () => {
    const ssh = { user: "ops", privateKey: open, bastion: "jump.example.com:2200" };
    expect(loginOf(stack({ w1: { ssh: { user: "admin", port: 2222, password: "own" } } }, ssh))).toMatchObject({
      user: "admin",
      port: 2222,
      privateKey: open,
      bastion: { host: "jump.example.com", port: 2200, user: "ops", privateKey: open, password: undefined },
    });
    expect(loginOf(stack({ w1: { ssh: { bastion: "none" } } }, ssh)).bastion).toBeUndefined();
  });

  test("check the bastion's key too, and get a host's through the bastion", () => {
    const { refusal } = check(stack({ w1: {} }, { bastion: "ops@[fd00::1]:2200" }, ""));
    expect(refusal).toMatch(/weft:ssh.bastion\s.* no key for \[fd00::1\]:2200/);
    expect(refusal).toMatch(/ssh -J 'ops@\[fd00::1\]:2200' -o StrictHostKeyChecking=ask -o UserKnownHostsFile=\S+ w1/);
  });

  test("say that ~/.ssh/config is not read", () => {
    const box = new Sandbox();
    vi.stubEnv("HOME", box.root);
    expect(check(stack({ w1: {} })).notices).not.toContain("~/.ssh/config");
    box.write(".ssh/config");
    expect(check(stack({ w1: {} })).notices).toContain("~/.ssh/config is not read");
  });

  test.each(["-oProxyCommand=x", "-w1", "w1;x", "w 1", "ops@w1", "10.0.0.300"])("refuse the address %s", (address) => {
    expect(hostsSchema.safeParse({ w1: { address } }).success).toBe(false);
    expect(sshSchema.safeParse({ bastion: { address } }).success).toBe(false);
  });

  test("name the host whose own key cannot be read", () => {
    expect(check(stack({ w1: { ssh: { privateKey: "/nowhere" } } })).refusal).toContain("weft:hosts.w1.ssh.privateKey");
  });
});
