// Reading and writing a plugin's keys in etcd. It is done from a node, with that node's own credentials.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { StepContext } from "../api/context";
import { Failure } from "../failure";
import { describeByNode, type Failures } from "../failures-by-node";
import { isJson, type Json } from "../json";
import { type EtcdAccess, filesOn } from "../state/etcd";
import { hostScript } from "../state/job";
import { type JobContext, withJobs, type JobOptions } from "./node-work";

export interface EtcdWork extends JobOptions {
  readonly access: EtcdAccess;
  /** The nodes to try it from, in turn. */
  readonly from: readonly string[];
}

/** A JSON document that an agent needs in etcd before it starts. */
export interface EtcdSeed {
  readonly key: string;
  readonly value: Json;
  /** What the agent assumes for a field that a document leaves out. */
  readonly defaults: Json;
}

async function runScript(
  { jobs }: JobContext,
  work: EtcdWork,
  purpose: string,
  words: readonly string[],
): Promise<string> {
  const { access, from, image } = work;
  const failures: Failures = new Map();
  const answersInLog = words[0] === "transact";
  for (const node of from) {
    const { ca = "", cert = "", key = "" } = access.files ? filesOn(node, access.files) : {};
    const args = [access.endpoints.join(" "), ca, cert, key, ...words];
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

/** Runs one transaction of the v3 API, in its JSON form, and returns the answer. */
export async function transact(
  jobContext: JobContext,
  work: EtcdWork,
  purpose: string,
  transaction: Json,
): Promise<unknown> {
  const answer = parseIfJson(await runScript(jobContext, work, purpose, ["transact", JSON.stringify(transaction)]));
  if (!isJson(answer)) throw new Failure(`Could not ${purpose}: its answer is not whole.`);
  return answer;
}

/** Whether a document that is there means the same as the wanted one, in every field that Weft knows. */
export function agrees(found: unknown, value: unknown, defaults: unknown): boolean {
  if (!isJson(value) && !isJson(defaults)) return isDeepStrictEqual(found ?? defaults, value ?? defaults);
  const [theirs, ours, usual] = [found, value, defaults].map((part): Json => (isJson(part) ? part : {}));
  return Object.keys({ ...ours, ...usual }).every((key) => agrees(theirs?.[key], ours?.[key], usual?.[key]));
}

function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Writes the key only if it is absent: leases that were given out under another document would be stranded. */
export function seedEtcd(outer: StepContext, input: EtcdWork & EtcdSeed): Promise<void> {
  const { key, value, defaults } = input;
  return withJobs(outer, input, async (jobContext) => {
    const found = await runScript(jobContext, input, `write ${key} to etcd`, ["create", key, JSON.stringify(value)]);
    if (agrees(parseIfJson(found), value, defaults)) return;
    throw new Failure(
      `etcd's ${key} describes another network than the stack does, and was left as it is.\n` +
        `  in etcd:      ${found}\n  in the stack: ${JSON.stringify(value)}\n` +
        "Give the stack those settings, or another weft:etcd.prefix. If nothing uses that key, delete it.",
    );
  });
}

/** Returns how many it deleted. */
export async function deleteEtcdKeys(
  jobContext: JobContext,
  work: EtcdWork & { readonly prefix: string; readonly holding: readonly string[] },
): Promise<number> {
  return Number(
    await runScript(jobContext, work, "release the addresses in etcd", ["delete", work.prefix, ...work.holding]),
  );
}
