// Reading and writing a plugin's keys in etcd, through a job on a node, with that node's own credentials.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { describeByNode, Failure, type Failures } from "../failure";
import { isMap, type Json } from "../json";
import { type EtcdAccess, filesOn } from "../state/etcd";
import { hostScript } from "../state/job";
import type { JobContext, JobOptions } from "./node-work";

export interface EtcdWork extends JobOptions {
  readonly access: EtcdAccess;
  /** The nodes to run the job on, in turn, until one succeeds. */
  readonly from: readonly string[];
}

/** A JSON document that an agent needs in etcd before it starts. */
export interface EtcdSeed {
  readonly key: string;
  readonly value: Json;
  /** What the agent assumes for a field that a document leaves out. */
  readonly defaults: Json;
}

/** Runs a command of etcd-data.sh, and returns its output. */
export async function runEtcdScript(
  { jobs }: JobContext,
  work: EtcdWork,
  purpose: string,
  command: readonly string[],
): Promise<string> {
  const { access, from, image } = work;
  const failures: Failures = new Map();
  const answersInLog = command[0] === "transact";
  for (const node of from) {
    const { ca = "", cert = "", key = "" } = access.files ? filesOn(node, access.files) : {};
    const args = [access.endpoints.join(" "), ca, cert, key, ...command];
    try {
      return await jobs.run(node, {
        purpose,
        containers: [hostScript(image, join(__dirname, "etcd-data.sh"), args, { answersInLog })],
        answersInLog,
      });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      failures.set(node, error.message);
    }
  }
  throw new Failure(`No node could ${purpose}.\n${describeByNode(failures)}`);
}

/** Whether a stored document means the same as the wanted one, in every field that Weft knows. */
export function agrees(found: unknown, value: unknown, defaults: unknown): boolean {
  if (!isMap(value) && !isMap(defaults)) return isDeepStrictEqual(found ?? defaults, value ?? defaults);
  const [theirs, ours, assumed] = [found, value, defaults].map((part): Json => (isMap(part) ? part : {}));
  return Object.keys({ ...ours, ...assumed }).every((key) => agrees(theirs?.[key], ours?.[key], assumed?.[key]));
}
