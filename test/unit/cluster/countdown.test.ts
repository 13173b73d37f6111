import { expect, onTestFinished, test, vi } from "vitest";
import { Countdown, describeProgress } from "../../../cluster/countdown";
import { timeLeftMs } from "../../../cluster/rollout/roll-forward";

test("the time left is rounded, and left out below a minute", () => {
  expect([59, 100, 7000].map((seconds) => describeProgress(1, 9, seconds * 1000))).toEqual([
    "(1 of 9)",
    "(1 of 9; about 2 min left)",
    "(1 of 9; about 2 h left)",
  ]);
});

test("a countdown goes by the batches so far", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const countdown = new Countdown(11, 5);
  const after = (minutes: number, size: number) => (vi.advanceTimersByTime(minutes * 60_000), countdown.after(size));
  expect([after(2, 5), after(4, 5), after(1, 1)]).toEqual([
    "(5 of 11; about 4 min left)",
    "(10 of 11; about 3 min left)",
    "(11 of 11)",
  ]);
});

test("a rollout counts the batches and the soaks of all waves that are left", () => {
  const policy: any = { waves: [1, "50%", "100%"], maxUnavailable: 2, canary: [], soakMs: 1000 };
  const nodes = [..."abcdefghij"];
  expect([1, 3, 10].map((done) => timeLeftMs({ policy }, nodes, done, 10))).toEqual([3050, 2040, 1000]);
});
