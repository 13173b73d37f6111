import type { StepContext } from "../api/client";
import { Failure } from "../failure";
import { parseIfJson } from "../json";
import { agrees, type EtcdSeed, type EtcdWork, runEtcdScript } from "../nodes/etcd";
import { withJobs } from "../nodes/node-work";

/** Never overwrites the key, which would strand the leases that were given out under the stored document. */
export function seedEtcd(outer: StepContext, input: EtcdWork & EtcdSeed): Promise<void> {
  const { key, value, defaults } = input;
  return withJobs(outer, input, async (jobContext) => {
    const found = await runEtcdScript(jobContext, input, `write ${key} to etcd`, [
      "create",
      key,
      JSON.stringify(value),
    ]);
    if (agrees(parseIfJson(found), value, defaults)) return;
    throw new Failure(
      `etcd's ${key} describes another network than the stack does, and was left as it is.\n` +
        `  in etcd:      ${found}\n  in the stack: ${JSON.stringify(value)}\n` +
        "Give the stack those settings, or another weft:etcd.prefix. If nothing uses that key, delete it.",
    );
  });
}
