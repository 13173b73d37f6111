import type { V1CustomResourceDefinition } from "@kubernetes/client-node";
import { hasStatus, type StepContext } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { waitFor } from "../waiting";
import { count } from "../wording";

export interface CrdUpdate {
  /** A CRD with a `resourceVersion` replaces exactly the one that was checked. Any other is only created. */
  readonly definitions: readonly V1CustomResourceDefinition[];
}

const establishMs = 60_000;

async function write({ api }: StepContext, crd: V1CustomResourceDefinition): Promise<void> {
  const { name = "", resourceVersion } = crd.metadata ?? {};
  try {
    await (resourceVersion ? api.replace(paths.crds(name), crd) : api.create(paths.crds(), crd));
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    if (resourceVersion) throw new Failure(`${name} has changed since this run read it. Run \`pulumi up\` again.`);
  }
}

/** Writes CRDs, and waits until the API serves them. */
export async function define(context: StepContext, { definitions }: CrdUpdate): Promise<void> {
  const { api, signal, report } = context;
  for (const crd of definitions) await write(context, crd);
  for (const { metadata: { name = "" } = {} } of definitions) {
    const isServed = async (): Promise<boolean | undefined> => {
      const { status } = await api.get<V1CustomResourceDefinition>(paths.crds(name));
      return status?.conditions?.some((each) => each.type === "Established" && each.status === "True");
    };
    if (!(await waitFor(isServed, { timeoutMs: establishMs, signal, everyMs: 200 }))) {
      throw new Failure(`The API does not serve ${name}. See \`kubectl describe crd ${name}\`.`);
    }
  }
  report(`wrote ${count(definitions.length, "CRD")}`);
}
