import { createHash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { invocation } from "../../components/remote/invocation";
import { Sandbox, source } from "./support/files";

const token = "weft01.0123456789abcdef";
const writesFiles =
  "mkdir -p etc/kubernetes/pki; printf our-ca >etc/kubernetes/pki/ca.crt; touch etc/kubernetes/bootstrap-kubelet.conf";
const succeeds = `${writesFiles}; mv etc/kubernetes/bootstrap-kubelet.conf etc/kubernetes/kubelet.conf`;

/** A host whose `kubeadm` refuses to run over leftovers, as the real one does, and then runs `kubeadm`. */
function host(kubeadm = succeeds) {
  const box = new Sandbox();
  box.write("calls");
  box.program("systemctl", 'echo "systemctl $*" >>calls');
  box.program("modprobe", 'echo "modprobe $*" >>calls; [ "$1" = br_netfilter ]');
  box.program("sudo", '[ "$1" = -n ] && shift && exec "$@"');
  const setKubeadm = (body: string) =>
    box.write(
      "kubespray/kubeadm",
      `#!/bin/sh\necho "kubeadm $1" >>calls; cp "$3" given; stat -c %a "$(dirname "$3")" >mode\n[ ! -e etc/kubernetes/pki/ca.crt ] || exit 9\n${body}\n`,
      0o755,
    );
  setKubeadm(kubeadm);

  function join(needs: string[] = [], { name = "w1", timeoutSeconds = 30 } = {}) {
    const args = [
      name,
      createHash("sha256").update("our-ca").digest("hex"),
      box.path("etc"),
      box.path("kubespray"),
      ...needs,
    ];
    const { command, stdin } = invocation(
      { file: source("components/node-join/join.sh"), args, input: `token: ${token}\n`, timeoutSeconds },
      "ops",
    );
    return box.run(["sh", "-c", command], stdin);
  }
  const files = () => readdirSync(box.path("etc/kubernetes"), { recursive: true }).sort();
  return { box, join, setKubeadm, files, calls: () => box.read("calls").trim().split("\n").filter(Boolean) };
}

test("joins, with the token in a private file that is gone afterwards", () => {
  const { box, join, calls } = host();
  expect(join()).toMatchObject({ status: 0, stdout: "running kubeadm join\njoined\n" });
  expect([calls(), box.read("given"), box.read("mode")]).toEqual([["kubeadm join"], `token: ${token}\n`, "700\n"]);
  expect(readdirSync(box.root).filter((name) => name.startsWith("tmp."))).toEqual([]);
});

test("run again, only restarts the kubelet", () => {
  const { join, calls } = host();
  expect([join().status, join().status]).toEqual([0, 0]);
  expect(calls()).toEqual(["kubeadm join", "systemctl restart kubelet"]);
});

test("a failure gives kubeadm's reason without the token, and is undone but for static pods", () => {
  const { box, join, files, setKubeadm } = host(`${writesFiles}; echo "[ERROR Swap] near ${token}" >&2; exit 1`);
  box.write("etc/kubernetes/manifests/balancer.yaml");
  expect(join()).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^w1: kubeadm join failed:\s+\[ERROR Swap\] near weft01\.\[secret\]\n$/),
  });
  expect(files()).toEqual(["manifests", "manifests/balancer.yaml", "pki"]);
  setKubeadm(succeeds);
  expect(join().status).toBe(0);
});

test("a failure after the kubelet has its credentials leaves them, for its Node may exist", () => {
  const { join, files, calls } = host(`${succeeds}; exit 1`);
  expect(join().status).toBe(1);
  expect(files()).toContain("kubelet.conf");
  expect(calls()).toEqual(["kubeadm join"]);
});

test("someone else's unfinished join is left as it is", () => {
  const { box, join, files, calls } = host();
  box.write("etc/kubernetes/pki/ca.crt", "our-ca");
  expect(join()).toMatchObject({ status: 1, stderr: expect.stringContaining("someone else has begun") });
  expect([files(), calls()]).toEqual([["pki", "pki/ca.crt"], []]);
});

test("a kubeadm that hangs is stopped and undone", () => {
  const { join, files } = host(`${writesFiles}; echo waiting for the kubelet; exec sleep 600`);
  const { status, stderr } = join([], { timeoutSeconds: 2 });
  expect(status).toBe(124);
  expect(stderr).toMatch(/did not finish in time:\s+waiting for the kubelet/);
  expect(files()).toEqual(["pki"]);
});

test("a join that was killed outright is finished", () => {
  const { join, setKubeadm, files } = host(`${writesFiles}; kill -KILL $PPID`);
  expect(join().status).not.toBe(0);
  expect(files()).toContain("pki/ca.crt");
  setKubeadm(succeeds);
  expect(join().status).toBe(0);
});

test.each([
  ["another cluster", "their-ca", "belongs to another cluster"],
  ["this cluster, by other means", "our-ca", "set nodeName"],
])("a machine that joined %s is left as it is", (_, ca, words) => {
  const { box, join, files, calls } = host();
  box.write("etc/kubernetes/pki/ca.crt", ca);
  box.write("etc/kubernetes/kubelet.conf");
  expect(join()).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
  expect([files(), calls()]).toEqual([["kubelet.conf", "pki", "pki/ca.crt"], []]);
});

test("a machine that Weft joined is left as it is under a new name, and once it has moved on", () => {
  const { box, join, calls } = host();
  join();
  expect(join([], { name: "renamed" }).stderr).toContain("set nodeName");
  box.write("etc/kubernetes/pki/ca.crt", "their-ca");
  expect(join().stderr).toContain("belongs to another cluster");
  expect(calls()).toEqual(["kubeadm join"]);
});

test("loads a module that is missing, now and at every boot", () => {
  const { box, join, calls } = host();
  expect(join(["module=br_netfilter:/nowhere", `module=built_in:${box.root}`, "executable=/bin/sh"]).status).toBe(0);
  expect([calls(), box.read("etc/modules-load.d/weft-br_netfilter.conf")]).toEqual([
    ["modprobe br_netfilter", "kubeadm join"],
    "br_netfilter\n",
  ]);
});

test("names all that the machine lacks, and does not join it", () => {
  const { box, join } = host();
  expect(join(["executable=/no such/bridge", "module=absent:/nowhere"])).toMatchObject({
    status: 1,
    stderr: "w1: not joined, because it lacks:\n  /no such/bridge\n  the kernel module absent\n",
  });
  expect([existsSync(box.path("given")), existsSync(box.path("etc/modules-load.d"))]).toEqual([false, false]);
});

test("any text reaches a script as text", () => {
  const box = new Sandbox();
  const file = box.write("echo.sh", "printf '%s\\0' \"$@\"; cat");
  const word = fc.string({ unit: fc.constantFrom(...Array.from("a '\"$`\\!*;&|<>(){}#~=-\n\té")) });
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), word, (args, input) => {
      const { command, stdin } = invocation({ file, args, input, timeoutSeconds: 10 }, "root");
      expect(box.run(["sh", "-c", command], stdin).stdout.split("\0")).toEqual([...args, input]);
    }),
    { numRuns: 50 },
  );
});
