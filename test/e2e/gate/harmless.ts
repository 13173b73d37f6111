import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { leftovers, succeeded, up } from "../harness";
import { uids } from "../rollout/agents";
import { harmless } from "./catalogue";
import { expectWorking, type Path } from "./paths";
import { ifChosen } from "./share";
import { revert, stackWith } from "./stack";

/** Keeps every core busy during `work`. Each loop also ends with this process, in case that is killed. */
async function underLoad<T>(work: () => Promise<T>) {
  const loop = `while kill -0 ${process.pid}; do :; done`;
  const busy = Array.from({ length: availableParallelism() }, () => spawn("sh", ["-c", loop], { stdio: "ignore" }));
  try {
    return await work();
  } finally {
    for (const child of busy) child.kill();
  }
}

const everyday: Path[] = [
  "pod to a pod on every node",
  "pod to a new Service",
  "pod to a UDP Service",
  "pod to its own Service",
  "pod to outside",
  "host to a Service",
  "outside to a NodePort",
  "outside to a Local NodePort",
  "outside to a host port",
];

export function harmlessChanges() {
  for (const change of harmless) {
    test(`${change.name} passes under load`, ifChosen(change), async () => {
      onTestFinished(revert);
      const before = Object.values(await uids(change.agent));
      succeeded(await underLoad(() => up(stackWith(change))));
      const kept = Object.values(await uids(change.agent)).filter((uid) => before.includes(uid));
      expect([kept, await leftovers()]).toEqual([[], []]);
      await Promise.all(everyday.map(expectWorking));
    });
  }
}
