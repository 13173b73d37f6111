import { expect, test } from "vitest";
import { lastLines } from "../../../../cluster/nodes/pod-errors";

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
