// What the official `command` provider 1.2.1 does. These run against whichever one the lab has installed.
import { copyFileSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test as anyTest } from "vitest";
import { on } from "../lab/machine";
import { checkout } from "../lab/paths";
import { run } from "../lab/process";
import { identityFile } from "../lab/ssh";
import { controlPlane, gateway, worker } from "../lab/topology";
import { coreOnly, createStack, inLab, scratch, useLab } from "./harness";

useLab("--workers", "1");

const test = anyTest.skipIf(coreOnly);

const host = worker(1);
const program = `
const { remote } = require("@pulumi/command");
for (const [name, [args, opts]] of Object.entries(require("./commands.json"))) new remote.Command(name, args, opts);
`;
const scripts = {
  create: 'echo "create $(cat)" >>/root/ran',
  delete: 'echo "delete $(cat)" >>/root/ran',
  addPreviousOutputInEnv: false,
};

let cwd: string;
let connection: object;
const hostKey = (node: typeof host, type: string) => on(node, `cat /etc/ssh/ssh_host_${type}_key.pub`);

beforeAll(async () => {
  cwd = scratch();
  writeFileSync(
    join(cwd, "Pulumi.yaml"),
    "name: commands\nruntime: { name: nodejs, options: { typescript: false } }\n",
  );
  writeFileSync(join(cwd, "package.json"), "{}");
  writeFileSync(join(cwd, "index.js"), program);
  symlinkSync(join(checkout, "node_modules"), join(cwd, "node_modules"));
  await createStack("table", cwd);
  await on(host, "ssh-keygen -A && systemctl restart ssh");
  connection = { host: host.address, privateKey: readFileSync(identityFile, "utf8"), dialErrorLimit: 1 };
});

/** Deploys the command, and returns the engine's steps for it, what ran on the host, and the errors. */
async function deploy(args: object, opts: object = {}) {
  const idle = [{ connection: { host: host.address, user: "nobody" } }];
  writeFileSync(
    join(cwd, "commands.json"),
    JSON.stringify({ idle, subject: [{ ...scripts, connection, ...args }, opts] }),
  );
  const log = join(cwd, "events.json");
  const command = ["pulumi", "up", "--yes", "--skip-preview", "--stack", "table", "--event-log", log];
  const { status, output } = await inLab(command, { cwd, env: { PULUMI_DEBUG_COMMANDS: "true" } });
  const events = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const stepsOf = (name: string) =>
    events.flatMap(({ resourcePreEvent: event }) =>
      event?.metadata.urn.endsWith(`::${name}`) ? [event.metadata.op] : [],
    );
  const ran = (await on(host, "touch /root/ran && cat /root/ran && rm /root/ran")).split("\n").filter(Boolean);
  return { ok: status === 0, steps: stepsOf("subject"), idle: stepsOf("idle"), ran, output };
}

const two = () => ({ stdin: "two", connection: { ...connection, perDialTimeout: 20 } });
const triggered = () => ({ stdin: "three", triggers: ["a"] });
const withHostKey = (key: string) => ({ ...triggered(), connection: { ...connection, hostKey: key } });

test("a new resource runs `create` with its stdin; one with no `create` needs no credentials", async () => {
  expect(await deploy({ stdin: "one" })).toMatchObject({
    ok: true,
    steps: ["create"],
    idle: ["create"],
    ran: ["create one"],
  });
});

test("ignored changes to stdin and connection run nothing", async () => {
  expect(await deploy(two(), { ignoreChanges: ["stdin", "connection"] })).toMatchObject({
    ok: true,
    steps: ["same"],
    ran: [],
  });
});

test("the same inputs, no longer ignored, run `create` with the new stdin", async () => {
  expect(await deploy(two())).toMatchObject({ ok: true, steps: ["update"], ran: ["create two"] });
});

test("a new dial timeout alone runs `create`", async () => {
  expect(await deploy({ stdin: "two" })).toMatchObject({ ok: true, steps: ["update"], ran: ["create two"] });
});

test.each([
  ["added", { stdin: "first", triggers: ["z"] }, ["create first", "delete two"]],
  ["changed", triggered(), ["create three", "delete first"]],
])("a trigger that is %s runs the new `create`, then the old `delete`", async (_, args, ran) => {
  expect(await deploy(args)).toMatchObject({
    ok: true,
    steps: ["create-replacement", "replace", "delete-replaced"],
    ran,
  });
});

test("a script that fails is quoted whole, and reverting it runs nothing", async () => {
  const failure = await deploy({ ...triggered(), create: "echo failing >>/root/ran; exit 3" });
  expect(failure).toMatchObject({ ok: false, steps: ["update"], ran: ["failing"] });
  expect(failure.output).toContain('Process exited with status 3: running "echo failing >>/root/ran; exit 3"');
  expect(await deploy(triggered())).toMatchObject({ ok: true, steps: ["same"], ran: [] });
});

test("a wrong host key runs nothing", async () => {
  const failure = await deploy(withHostKey(await hostKey(controlPlane, "ed25519")));
  expect(failure).toMatchObject({ ok: false, ran: [] });
  expect(failure.output).toContain("ssh: handshake failed: ssh: host key mismatch");
});

test("the right Ed25519 host key is accepted", async () => {
  expect(await deploy(withHostKey(await hostKey(host, "ed25519")))).toMatchObject({
    ok: true,
    steps: ["update"],
    ran: ["create three"],
  });
});

test("the right RSA host key fails against a current OpenSSH", async () => {
  const failure = await deploy(withHostKey(await hostKey(host, "rsa")));
  expect(failure).toMatchObject({ ok: false, ran: [] });
  expect(failure.output).toContain("handshake failed");
});

/** Every call has another stdin, so that the command runs. */
let calls = 0;
const deployOver = (settings: object) =>
  deploy({
    triggers: ["a"],
    stdin: String(++calls),
    create: "echo $SSH_CLIENT | cut -d' ' -f1 | sudo tee -a /root/ran",
    connection: { host: host.address, dialErrorLimit: 0, ...settings },
  });

async function expectRefusal(settings: object, reason: string) {
  const failure = await deployOver(settings);
  expect(failure).toMatchObject({ ok: false, ran: [] });
  expect(failure.output).toContain(reason);
}

test("a password is accepted, also when the server asks for it as a question", async () => {
  const login = { user: "ops", password: "lab-password" };
  await on(host, `echo ${login.user}:${login.password} | chpasswd`);
  expect(await deployOver(login)).toMatchObject({ ok: true, ran: [gateway.address] });
  await expectRefusal({ ...login, password: "wrong" }, "unable to authenticate");
  await on(host, "cat >/etc/ssh/sshd_config.d/questions.conf && systemctl restart ssh", {
    input: "PasswordAuthentication no\nKbdInteractiveAuthentication yes\n",
  });
  expect(await deployOver(login)).toMatchObject({ ok: true, ran: [gateway.address] });
});

test("an encrypted key needs its password", async () => {
  const file = join(scratch(), "key");
  copyFileSync(identityFile, file);
  await run(["ssh-keygen", "-p", "-a", "1", "-N", "key-password", "-f", file]);
  const privateKey = readFileSync(file, "utf8");
  expect(await deployOver({ privateKey, privateKeyPassword: "key-password" })).toMatchObject({ ok: true });
  await expectRefusal({ privateKey }, "this private key is passphrase protected");
  await expectRefusal({ privateKey, privateKeyPassword: "wrong" }, "decryption password incorrect");
});

test("a bastion has its own credentials, host key and dial limit", async () => {
  await on(controlPlane, "echo ops:bastion-password | chpasswd");
  const [bastionKey, ownKey] = await Promise.all([hostKey(controlPlane, "ed25519"), hostKey(host, "ed25519")]);
  const proxy = {
    host: controlPlane.address,
    user: "ops",
    password: "bastion-password",
    hostKey: bastionKey,
    dialErrorLimit: 2,
  };
  const target = { privateKey: readFileSync(identityFile, "utf8"), hostKey: ownKey, proxy };
  expect(await deployOver(target)).toMatchObject({ ok: true, ran: [controlPlane.address] });

  const mismatch = "failed attempts: ssh: handshake failed: ssh: host key mismatch";
  await expectRefusal({ ...target, proxy: { ...proxy, hostKey: ownKey } }, `proxy: after 2 ${mismatch}`);
  await expectRefusal({ ...target, hostKey: bastionKey }, `proxy: after 0 ${mismatch}`);
  await expectRefusal({ ...target, port: 23 }, "proxy: after 0 failed attempts: ssh: rejected");
  // A retry loses the reason.
  await expectRefusal(
    { ...target, hostKey: bastionKey, dialErrorLimit: 1 },
    "proxy: after 1 failed attempts: ssh: handshake failed: EOF",
  );
});
