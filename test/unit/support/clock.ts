// A clock that jumps to the end of the next pause whenever nothing is under way. A busy machine cannot make it run out.
import { addAbortListener } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { onTestFinished } from "vitest";
import { Transport } from "../../../cluster/api/transport";

/** What is written to a socket on loopback has been read and acted on after so many turns of the event loop. */
const quietTurns = 3;
let quiet = 0;
let isSkipping = false;

/** A simulated server calls this for each message that is no HTTP request. */
export function stir() {
  quiet = 0;
}

/** Takes over `Date.now` and the promised `setTimeout` for the current test. */
export function skipWaits() {
  if (isSkipping) return;
  isSkipping = true;
  const real = { now: Date.now, setTimeout: timers.setTimeout };
  const { open, upgrade } = Transport.prototype as Record<"open" | "upgrade", (...args: any[]) => Promise<any>>;
  const sleepers = new Map<number, (() => void)[]>();
  let [now, requests, isTurning] = [Date.now(), 0, false];

  function wake(time: number) {
    for (const resolve of sleepers.get(time)!) resolve();
    sleepers.delete(time);
  }
  function turn() {
    if (requests === 0 && sleepers.size > 0 && ++quiet > quietTurns) {
      wake((now = Math.min(...sleepers.keys())));
      stir();
    }
    isTurning = requests === 0 && sleepers.size > 0;
    if (isTurning) setImmediate(turn);
  }
  function resume() {
    stir();
    if (!isTurning) setImmediate(turn);
    isTurning = true;
  }
  const counted = (request: typeof open) =>
    function (this: Transport, ...args: unknown[]) {
      requests++;
      return request.apply(this, args).finally(() => {
        requests--;
        resume();
      });
    };
  const sleep = (ms: number, value: unknown, { signal }: { signal?: AbortSignal } = {}) =>
    new Promise((resolve, reject) => {
      const end = now + Math.ceil(ms);
      const abort = () => reject(signal?.reason as Error);
      if (signal?.aborted) {
        abort();
        return;
      }
      if (!sleepers.has(end)) sleepers.set(end, []);
      const listening = signal && addAbortListener(signal, abort);
      sleepers.get(end)!.push(() => {
        listening?.[Symbol.dispose]();
        resolve(value);
      });
      resume();
    });

  function install(clock: { now: () => number; setTimeout: unknown }, transport: object) {
    Date.now = clock.now;
    Object.assign(timers, { setTimeout: clock.setTimeout });
    Object.assign(Transport.prototype, transport);
    syncBuiltinESMExports();
  }
  install({ now: () => now, setTimeout: sleep }, { open: counted(open), upgrade: counted(upgrade) });
  onTestFinished(() => {
    install(real, { open, upgrade });
    isSkipping = false;
    for (const time of sleepers.keys()) wake(time);
  });
}
