import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isStuck, lastLines, PodErrorWatch } from "../../../../cluster/nodes/pod-errors";

const shown = (log: string) => lastLines({ getText: () => Promise.resolve(log) } as any, {}, "agent");

test("a long log is cut to its end", async () => {
  const lines = Array.from({ length: 20 }, (_, index) => `line ${index}`);
  expect((await shown(`${lines.join("\n")}\n`)).split("\n")).toEqual(lines.slice(-8).map((line) => `  | ${line}`));
  expect(await shown("")).toBe("  | (none)");
});

test("a Go program's crash shows its cause, and not its call frames", async () => {
  const frames = "main.run({0x1, 0x2})\n\t/src/main.go:12 +0x1d\n".repeat(10);
  expect(await shown(`starting\npanic: no such device\n\ngoroutine 1 [running]:\n${frames}`)).toBe(
    "  | starting\n  | panic: no such device",
  );
});

describe("a pod's error", () => {
  const pod = (status: object): any => ({
    status: { containerStatuses: [{ name: "agent", image: "x:1", restartCount: 0, ...status }] },
  });
  const errorOf = (status: object) => new PodErrorWatch().errorOf(pod(status));

  test("is not a slow start or one crash, but is a second crash", () => {
    expect(errorOf({ state: { waiting: { reason: "ContainerCreating" } } })).toBeUndefined();
    expect(errorOf({ state: { terminated: { exitCode: 1 } } })).toBeUndefined();
    const looping = {
      restartCount: 1,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: { terminated: { exitCode: 2 } },
    };
    expect(errorOf(looping)).toEqual({ description: "container agent exits with status 2", crashed: "agent" });
    expect([isStuck(pod(looping)), isStuck(pod({ state: { running: {} } }))]).toEqual([true, false]);
  });

  test("earns a fresh start while another attempt runs, but not once that is Ready", () => {
    const retrying = pod({ restartCount: 1, state: { running: {} } });
    const recovered = { status: { ...retrying.status, conditions: [{ type: "Ready", status: "True" }] } };
    expect([isStuck(retrying), isStuck(recovered)]).toEqual([true, false]);
  });

  test("is a container's own refusal, at once", () => {
    expect(errorOf({ state: { terminated: { exitCode: 1, message: "lacks bridge\n" } } })).toEqual({
      description: "lacks bridge",
    });
  });

  test("is a pull that keeps failing", () => {
    const [watch, failing] = [
      new PodErrorWatch(),
      pod({ state: { waiting: { reason: "ErrImagePull", message: "not found" } } }),
    ];
    vi.useFakeTimers();
    expect(watch.errorOf(failing)).toBeUndefined();
    vi.advanceTimersByTime(21_000);
    expect(watch.errorOf(failing)).toEqual({ description: "image x:1 cannot be pulled: not found" });
    vi.useRealTimers();
  });
});

test.each([
  ["services have not yet been read at least once, cannot construct envvars", true],
  ["failed to sync configmap cache: timed out waiting for the condition", true],
  ['configmap "gone" not found', false],
])("the config error %j is waited out: %s", (message, isWaitedOut) => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const state = { waiting: { reason: "CreateContainerConfigError", message } };
  const pod: any = { status: { containerStatuses: [{ name: "agent", state }] } };
  const watch = new PodErrorWatch();
  expect(watch.errorOf(pod)).toEqual(isWaitedOut ? undefined : { description: message });
  vi.advanceTimersByTime(90_000);
  expect(watch.errorOf(pod)).toEqual({ description: message });
});
