import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { controlPlane } from "../../lab/topology";
import { fixture } from "../../unit/support/files";
import {
  everythingInPlain,
  expectNoChanges,
  failed,
  get,
  inLab,
  leftovers,
  names,
  preview,
  pulumiCommand,
  succeeded,
  taintsOf,
  thorough,
  up,
} from "../harness";
import { loginsOn, secrets, theirPod, w1, w2, w3, workers } from "./machines";

const state = "find /etc/kubernetes /var/lib/kubelet -type f -exec sha256sum {} +";

/** Starts from a new lab, with no stack deployed. */
export function joins() {
  test("a host of another cluster is left as it is, and keeps the others out for one run at most", async () => {
    await on(w3, "mkdir -p /etc/kubernetes && cat >/etc/kubernetes/kubelet.conf", {
      input: `clusters:\n- cluster:\n    certificate-authority-data: ${btoa(fixture("ca-rsa.crt"))}\n`,
    });
    const before = await on(w3, state);
    // Pulumi sorts hosts by name. With one step at a time, this one fails before any other starts.
    const stack = workers();
    Object.assign(stack.hosts, { a3: { address: w3.address } });
    const first = await inLab(pulumiCommand("up --yes --skip-preview --parallel 1", stack));
    expect(failed(first)).toContain("a3: it belongs to another cluster, and was left as it is");

    const second = failed(await up(stack));
    expect(second).toContain("a3 last, after a join that did not finish");
    expect(second).toContain("a3: it belongs to another cluster");
    expect([await names("nodes"), await taintsOf("w1"), await taintsOf("w2")]).toEqual([
      ["cp1", "w1", "w2"],
      [],
      ["storage"],
    ]);
    expect(await on(w3, `${state} && rm /etc/kubernetes/kubelet.conf`)).toBe(before);
  });

  test("w1 has joined through the bastion as the sudo user, and w2 by password with all its own settings", async () => {
    for (const [node, way] of [
      [w1, `publickey for ops from ${controlPlane.address}`],
      [w2, /^Accepted (password|keyboard\S+) for admin/],
    ] as const) {
      const logins = await loginsOn(node);
      // A trial login and the join. The run that a3 failed may have got as far as a trial too.
      expect([2, 3]).toContain(logins.length);
      for (const login of logins) expect(login).toMatch(way);
    }
    const { metadata, status } = await get("node w2");
    expect([metadata.labels, status.capacity.pods]).toEqual([
      expect.objectContaining({ "node-role.kubernetes.io/storage": "", pool: "a" }),
      "42",
    ]);
    expect(
      await on(w2, "stat -c '%U:%G %a' /etc/kubernetes/ssl/ca.crt; readlink /etc/kubernetes/node-kubeconfig.yaml"),
    ).toBe("root:root 644\n/etc/kubernetes/kubelet.conf\n");
    expect(await names("pods")).toContain("theirs-w2");
    await on(w2, `test -e ${theirPod}`);
  });

  test("the user's token is still valid, and no secret is in a log or in plain state", async () => {
    succeeded(await up(workers()));
    expect(await leftovers()).toEqual([]);
    expect(await on(controlPlane, "kubeadm token list")).toContain(secrets.token);
    const everything = await everythingInPlain([w1, w2]);
    const forms = Object.values(secrets).flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
    expect(forms.filter((secret) => everything.includes(secret))).toEqual([]);
  });

  test("another key, user and bastion change nothing", async () => {
    const ssh = { user: "someone", privateKey: "/nowhere", bastion: "elsewhere.invalid", password: "another" };
    await expectNoChanges(workers({ w1: { ssh }, w2: { ssh } }));
  });

  test("an unknown host key is refused with a command that adds it", thorough, async () => {
    const stack = workers({ w3: { ssh: { knownHosts: "~/other_hosts" } } });
    const [command] = /ssh-keyscan .*/.exec(failed(await preview(stack)))!;
    succeeded(await inLab(["sh", "-c", command]));
    expect(succeeded(await preview(stack))).toContain("join: w3");
  });

  test("a wrong sudo password is tried once, and joins nothing", thorough, async () => {
    await on(w3, "echo ops:right | chpasswd && echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops");
    expect(failed(await up(workers({ w3: { ssh: { sudoPassword: "mistaken" } } })))).toContain(
      "1 incorrect password attempt",
    );
    expect(await on(w3, "echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops; ls -A /etc/kubernetes")).toBe("");
  });

  test("a host whose name another machine holds is refused", thorough, async () => {
    const output = failed(await preview(workers({ w1: { address: w3.address } })));
    expect(output).toContain(`Another machine holds the name w1: its Node is at ${w1.address}`);
  });

  test("labels and taints follow the stack, with no connection", thorough, async () => {
    const logins = await loginsOn(w2);
    succeeded(await up(workers({ w2: { labels: { pool: "b" }, taints: [] } })));
    const { labels } = (await get("node w2")).metadata;
    expect([labels.pool, labels["node-role.kubernetes.io/storage"], await taintsOf("w2")]).toEqual([
      "b",
      undefined,
      [],
    ]);
    expect(await loginsOn(w2)).toEqual(logins);
  });
}
