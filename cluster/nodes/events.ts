// Kubernetes Events on Nodes, which `kubectl describe node` and event exporters show.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { mapInBatches } from "./each-node";

/** Each reason with its type. Alerts match on these, so they never change. */
const reasons = {
  AgentChanging: "Normal",
  AgentChanged: "Normal",
  AgentChangeFailed: "Warning",
  AgentRolledBack: "Normal",
  AgentRollbackFailed: "Warning",
  NetworkMoving: "Normal",
  NetworkMoved: "Normal",
  NetworkMoveFailed: "Warning",
} as const;

export type EventReason = keyof typeof reasons;

const patienceMs = 2000;
const messageLength = 1000;

/** @param messages By node. An Event that cannot be written is dropped, since it must never hold up a rollback. */
export async function recordEvents(
  api: Api,
  reason: EventReason,
  messages: Iterable<readonly [string, string]>,
): Promise<void> {
  const now = new Date(api.serverTime()).toISOString();
  const record = ([node, message]: readonly [string, string]): Promise<void> =>
    api.ask(paths.events("default"), {
      metadata: { name: `${node.slice(0, 200).replace(/\W+$/, "")}.${randomBytes(8).toString("hex")}` },
      // The kubelet too gives a Node's name as its UID, and kubectl looks for that.
      involvedObject: { apiVersion: "v1", kind: "Node", name: node, uid: node },
      type: reasons[reason],
      reason,
      message: message.replace(/\s*\n\s*/g, "; ").slice(0, messageLength),
      source: { component: "weft" },
      ...{ firstTimestamp: now, lastTimestamp: now, count: 1 },
    });
  const written = mapInBatches([...messages], record).catch(() => undefined);
  await Promise.race([written, sleep(patienceMs, undefined, { ref: false })]);
}
