import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { kwok } from "../../lab/build/go";
import { LabError } from "../../lab/process";
import { simulatedLabel } from "./copies";

/**
 * Runs `work` with kwok in place of the simulated nodes' kubelets. It does not run for longer, because it lists the pods
 * once for each node, and the lab's etcd is too old for the API server to answer that from its cache.
 */
export async function withKwok<T>(work: () => Promise<T>): Promise<T> {
  const flags = [
    `--kubeconfig=${process.env.KUBECONFIG}`,
    `--config=${join(__dirname, "stages.yaml")}`,
    `--manage-nodes-with-label-selector=${simulatedLabel}=true`,
    // A large lab does not miss the heartbeats.
    "--node-lease-duration-seconds=0",
    "--v=ERROR",
  ];
  const child = spawn(join(kwok.directory, "kwok"), flags, { stdio: ["ignore", "ignore", "pipe"] });
  // It logs an error for every pod that Weft has deleted before it could.
  let lastWords = "";
  child.stderr.on("data", (chunk: Buffer) => (lastWords = chunk.toString()));
  const failure = once(child, "close").then(() => Promise.reject(new LabError(`kwok has stopped.\n${lastWords}`)));
  try {
    return await Promise.race([work(), failure]);
  } finally {
    child.kill();
  }
}
