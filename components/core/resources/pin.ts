// Ties a stack to the cluster of its first run.
import { randomUUID } from "node:crypto";
import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { Facts } from "../../../cluster/state/facts";
import type { Owner, Part } from "../../../cluster/state/owners";
import type { PlanContext } from "../plan/context";
import { type Pin, secondStack, wrongCluster } from "../plan/ownership";
import { allowMissingCredentials } from "../ssh/missing-credentials";
import { refusal, unknownOutput, valueIfKnown } from "./engine";

/**
 * Returns what the stack pinned on its first run. The Command runs nothing: it ignores changes, and so remembers.
 * @param fresh What a first run pins. Unset in a preview that cannot see the cluster.
 */
export async function declarePin(
  name: string,
  fresh: Pin | undefined,
  parent: pulumi.Resource,
): Promise<Pin | undefined> {
  const stdin = fresh ? JSON.stringify(fresh) : unknownOutput();
  const pin = new local.Command(`${name}-pin`, { stdin }, { parent, ignoreChanges: ["stdin"] });
  const saved = (await valueIfKnown(pin.stdin))?.value;
  return saved ? (JSON.parse(saved) as Pin) : undefined;
}

async function readPin(name: string, facts: Facts, parent: pulumi.Resource): Promise<Pin> {
  const fresh: Pin = { clusterUid: facts.uid, server: facts.server, stackId: randomUUID() };
  return (await declarePin(name, fresh, parent)) ?? fresh;
}

export function ownerWith(pin: Pin | undefined): Owner {
  return { id: pin?.stackId ?? "", stack: `${pulumi.getProject()}/${pulumi.getStack()}` };
}

/** Returns the pin, unless the run is refused. */
export async function pinUnlessRefused(
  name: string,
  parent: pulumi.Resource,
  parts: readonly Part[],
  context: PlanContext,
): Promise<Pin> {
  const { facts, diagnostics } = context;
  if (pulumi.runtime.isDryRun()) allowMissingCredentials(diagnostics);
  const { problems } = diagnostics;
  // Reading the pin creates it, and a first run that is refused must not tie the stack to this cluster.
  if (problems.length > 0 && !pulumi.runtime.isDryRun()) throw refusal(problems);
  const pin = await readPin(name, facts, parent);
  // On the wrong cluster every other problem would only mislead.
  const misplaced = wrongCluster(pin, facts) ?? secondStack(ownerWith(pin), parts, facts);
  if (misplaced) throw refusal([misplaced]);
  if (problems.length > 0) throw refusal(problems);
  return pin;
}
