import type { StepContext } from "../api/client";
import { Failure } from "../failure";
import { createEtcdKey, type EtcdSeed, type EtcdWork } from "../nodes/etcd";
import { withJobs } from "../nodes/node-work";

/** Never overwrites the key, which would strand the leases that were given out under the stored document. */
export function seedEtcd(outer: StepContext, input: EtcdWork & EtcdSeed): Promise<void> {
  return withJobs(outer, input, async (jobContext) => {
    const conflicting = await createEtcdKey(jobContext, input);
    if (conflicting === undefined) return;
    throw new Failure(
      `etcd's ${input.key} describes another network than the stack does, and was left as it is.\n` +
        `  in etcd:      ${conflicting}\n  in the stack: ${JSON.stringify(input.value)}\n` +
        "Give the stack those settings, or another weft:etcd.prefix. If nothing uses that key, delete it.",
    );
  });
}
