import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { allFinished, announceChange, firstFound, inBatches, waitFor } from "../../../cluster/waiting";
import { skipWaits } from "../support/clock";

const never = new Promise<undefined>(() => undefined);

test("batches keep every item in order, and only the last may be short", () => {
  fc.assert(
    fc.property(fc.array(fc.integer()), fc.integer({ min: 1, max: 7 }), (items, size) => {
      const batches = inBatches(items, size);
      expect(batches.flat()).toEqual(items);
      expect(
        batches.every(
          ({ length }, index) => length === size || (index === batches.length - 1 && length > 0 && length < size),
        ),
      ).toBe(true);
    }),
  );
});

test("a wait ends with what it saw, with nothing when time is up, or with the reason to stop", async () => {
  const { signal } = new AbortController();
  const looks = [false, undefined, 0];
  expect(await waitFor(() => looks.shift(), { timeoutMs: 60_000, signal })).toBe(0);
  await expect(waitFor(() => false, { timeoutMs: 0, signal })).resolves.toBeUndefined();
  await expect(waitFor(() => true, { timeoutMs: 0, signal: AbortSignal.abort(new Error("stop")) })).rejects.toThrow(
    "stop",
  );
});

test("a wait looks when a watch reports a change, and a poll keeps its own pace", async () => {
  skipWaits();
  const { signal } = new AbortController();
  const start = Date.now();
  const looksOf = async (everyMs?: number) => {
    const times: number[] = [];
    await waitFor(() => times.push(Date.now() - start) > 1, { timeoutMs: 60_000, signal, ...(everyMs && { everyMs }) });
    return times;
  };
  const [watching, polling] = await Promise.all([looksOf(), looksOf(300), sleep(123).then(announceChange)]);
  expect({ watching, polling }).toEqual({ watching: [0, 123], polling: [0, 300] });
});

test("the first finding does not wait for the rest", async () => {
  expect(await firstFound([never, Promise.resolve(undefined), Promise.resolve("found")])).toBe("found");
  await expect(firstFound([Promise.resolve(undefined)])).resolves.toBeUndefined();
  await expect(firstFound([never, Promise.reject(new Error("stop"))])).rejects.toThrow("stop");
});

test("a failure waits for the work beside it", async () => {
  let finished = false;
  await expect(
    allFinished([Promise.reject(new Error("stop")), sleep(20).then(() => (finished = true))]),
  ).rejects.toThrow("stop");
  expect(finished).toBe(true);
});
