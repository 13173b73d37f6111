import { nameNodes } from "../terminal";

/** Something that keeps the cluster from being called healthy. */
export interface Finding {
  /** Kinds appear in `--json`, so they never change. */
  readonly kind:
    | "agent-not-ready"
    | "agent-missing"
    | "rollout"
    | "behind"
    | "unprobed"
    | "edited"
    | "drift"
    | "drift-unread"
    | "shared-change"
    | "running"
    | "stale-lock"
    | "lock-unread"
    | "join"
    | "removal"
    | "unverified"
    | "node-not-ready"
    | "migration"
    | "uninstall"
    | "unmanaged";
  readonly verdict: "incomplete" | "faulty";
  readonly agent?: string;
  readonly nodes: readonly string[];
  readonly message: string;
  readonly remedy: string;
}

export function unfinished(kind: Finding["kind"], message: string, remedy: string): Finding {
  return { kind, verdict: "incomplete", nodes: [], message, remedy };
}

/** A finding about some nodes, if there are any. The node names are appended to `words`. */
export function about(nodes: readonly string[], kind: Finding["kind"], words: string, remedy: string): Finding[] {
  return nodes.length > 0 ? [{ ...unfinished(kind, `${words} ${nameNodes(nodes)}.`, remedy), nodes }] : [];
}

export function asFault(finding: Finding): Finding {
  return { ...finding, verdict: "faulty" };
}
