import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { on, reboot } from "../../lab/machine";
import { identityFile } from "../../lab/ssh";
import { encrypted, inLab, succeeded, thorough, transcript, up } from "../harness";
import { startUp } from "../interrupt";
import { w3 } from "../workers/machines";
import { expectAtRest, current, stack } from "./stack";

async function decryptedState() {
  const state = succeeded(await inLab(["pulumi", "stack", "export", "--show-secrets", "--stack", "dev"]));
  transcript.pop();
  return state;
}

export function secrets() {
  test("the key that joined the workers is not in the state, even decrypted", async () => {
    const state = await decryptedState();
    expect(state).toContain("join.sh");
    expect(state.includes(readFileSync(identityFile, "utf8").split("\n")[3]!)).toBe(false);
  });

  test("a reboot during a join leaves no bootstrap credentials on the host", thorough, async () => {
    const slow = "/run/systemd/system/kubelet.service.d/slow.conf";
    await on(
      w3,
      `mkdir -p $(dirname ${slow}) && printf '[Service]\\nExecStartPre=/bin/sleep 60\\n' >${slow} && systemctl daemon-reload`,
    );
    const holders = async () =>
      on(
        w3,
        "grep -rlE 'weft[a-z0-9]{2}\\.[a-z0-9]{16}' /etc/kubernetes /tmp; ls /etc/tmpfiles.d/weft* 2>/dev/null; true",
      );
    const run = startUp(stack({ hosts: { w3: {} } }));
    await run.reach(async () => (await holders()).includes("bootstrap-kubelet.conf"));
    expect(run.isRunning(), run.output).toBe(true);
    await reboot(w3);
    await run.ended;
    expect(await holders()).toBe("");
  });

  test("a password leaves the state when it leaves the stack", thorough, async () => {
    await on(w3, "echo ops:sudo-word | chpasswd && echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops");
    succeeded(await up(stack({ hosts: { w3: { ssh: { sudoPassword: await encrypted("sudo-word") } } } })));
    expect((await decryptedState()).includes("sudo-word")).toBe(true);
    current.hosts = { ...current.hosts, w3: {} };
    succeeded(await up(stack()));
    expect((await decryptedState()).includes("sudo-word")).toBe(false);
    await expectAtRest();
  });
}
