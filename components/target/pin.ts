import { randomUUID } from "node:crypto";
import { local } from "@pulumi/command";
import type * as pulumi from "@pulumi/pulumi";
import type { Facts } from "../../cluster/facts";
import type { Pin } from "../checks/ownership";

/** `apply` never runs on a value that a preview does not know, and the SDK has no public way to ask. */
async function valueIfKnown<T>(output: pulumi.Output<T>): Promise<T | undefined> {
  const known = await (output as unknown as { isKnown: Promise<boolean> }).isKnown;
  return known ? new Promise((resolve) => output.apply(resolve)) : undefined;
}

/** Returns what the stack pinned on its first run. The Command runs nothing: it ignores changes, and so remembers. */
export async function readPin(name: string, facts: Facts, parent: pulumi.Resource): Promise<Pin> {
  const fresh: Pin = { clusterUid: facts.uid, server: facts.server, stackId: randomUUID() };
  const pin = new local.Command(`${name}-pin`, { stdin: JSON.stringify(fresh) }, { parent, ignoreChanges: ["stdin"] });
  const saved = await valueIfKnown(pin.stdin);
  return saved === undefined ? fresh : (JSON.parse(saved) as Pin);
}
