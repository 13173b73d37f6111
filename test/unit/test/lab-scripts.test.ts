import { expect, test } from "vitest";
import { Sandbox, source } from "../support/files";

test("shield-sysctls.sh covers a sysctl with a file that holds the kubelet's value", () => {
  const box = new Sandbox();
  box.program("mktemp", "echo copy");
  box.program("mount", 'echo "$3 $(cat "$2")"');
  const { status, stdout } = box.run(["sh", source("test/lab/node/usr/local/sbin/shield-sysctls.sh")]);
  expect(status).toBe(0);
  // Only Linux has these.
  expect(stdout.includes("/proc/sys/kernel/panic 10\n")).toBe(process.platform === "linux");
});

function unpack(containerd: string) {
  const box = new Sandbox();
  box.write("root/run/containerd/.keep");
  box.program("mount", ":");
  box.program("chroot", `if [ "$2" = ctr ]; then cat >imported; else exec node -e '${containerd}'; fi`);
  return { box, ...box.run(["sh", source("test/lab/build/unpack-images.sh"), "root", "store"], "the archive") };
}

test("unpack-images.sh imports its input once containerd listens, and stops it", () => {
  const { box, status } = unpack(
    'process.on("SIGTERM", () => process.exit()); net.createServer().listen("root/run/containerd/containerd.sock")',
  );
  expect([status, box.read("imported")]).toEqual([0, "the archive"]);
});

test("unpack-images.sh fails if containerd does not start", () => {
  expect(unpack("process.exit(1)").status).toBe(1);
});
