// A clock that jumps to the end of the next pause whenever no request is in flight, so load causes no timeout.
import { addAbortListener } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { onTestFinished } from "vitest";
import * as transport from "../../../cluster/api/transport";
import { useSubclass } from "./fakes";

/** What is written to a socket on loopback has been read and acted on after so many turns of the event loop. */
const quietTurns = 3;
let quiet = 0;
let isSkipping = false;

/** A simulated server calls this for each message that is no HTTP request. */
export function stir() {
  quiet = 0;
}

/**
 * Replaces `Date.now` and the `setTimeout` of `timers/promises` for the current test. Call this before connecting to
 * an API server: the clock does not wait for the requests of an earlier client.
 */
export function skipWaits() {
  if (isSkipping) return;
  isSkipping = true;
  const real = { now: Date.now, setTimeout: timers.setTimeout };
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
  function track<T>(request: Promise<T>) {
    requests++;
    return request.finally(() => {
      requests--;
      resume();
    });
  }
  class TrackedTransport extends transport.Transport {
    override open(request: transport.Request) {
      return track(super.open(request));
    }
    override upgrade(...args: Parameters<transport.Transport["upgrade"]>) {
      return track(super.upgrade(...args));
    }
  }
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

  function install(clock: { now: () => number; setTimeout: unknown }) {
    Date.now = clock.now;
    Object.assign(timers, { setTimeout: clock.setTimeout });
    syncBuiltinESMExports();
  }
  install({ now: () => now, setTimeout: sleep });
  useSubclass(transport, "Transport", TrackedTransport);
  onTestFinished(() => {
    install(real);
    isSkipping = false;
    for (const time of sleepers.keys()) wake(time);
  });
}
