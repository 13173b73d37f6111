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
  // With this etcd the API server cannot stream a list either, and client-go would keep asking.
  const env = { ...process.env, KUBE_FEATURE_WatchListClient: "false" };
  const child = spawn(join(kwok.directory, "kwok"), flags, { env, stdio: ["ignore", "ignore", "inherit"] });
  const failure = once(child, "exit").then(() => Promise.reject(new LabError("kwok has stopped.")));
  try {
    return await Promise.race([work(), failure]);
  } finally {
    child.kill();
  }
}
