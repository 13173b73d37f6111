import type { V1ConfigMap } from "@kubernetes/client-node";
import { retryOnConflict, type StepContext } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { managedByWeft, systemNamespace } from "../names";
import { otherOwnerOf, type Owner, ownerOf, ownersName, type Part } from "../state/owners";

export interface Claim {
  readonly owner: Owner;
  readonly parts: readonly Part[];
}

const path = paths.configMaps(systemNamespace, ownersName);

/** Records the stack in the cluster. Of two stacks that start together, one wins. */
export async function claim({ api }: StepContext, { owner, parts }: Claim): Promise<void> {
  await retryOnConflict(async () => {
    const record = await api.find<V1ConfigMap>(path);
    const rival = otherOwnerOf(record, parts, owner);
    if (rival) throw new Failure(`Stack ${rival.stack} has just begun to manage this cluster.`);
    const data = { ...record?.data, ...Object.fromEntries(parts.map((part) => [part, JSON.stringify(owner)])) };
    const metadata = { name: ownersName, labels: managedByWeft };
    if (record) await api.replace(path, { ...record, data });
    else await api.create(paths.configMaps(systemNamespace), { metadata, data });
  });
}

/** Lets another stack have the cluster. This is all that `pulumi destroy` does to it. */
export async function release({ api }: StepContext, { owner }: Claim): Promise<void> {
  await retryOnConflict(async () => {
    const record = await api.find<V1ConfigMap>(path);
    if (!record) return;
    const others = Object.entries(record.data ?? {}).filter(([part]) => ownerOf(record, part)?.id !== owner.id);
    if (others.length > 0) await api.replace(path, { ...record, data: Object.fromEntries(others) });
    else await api.delete(path, {}, { resourceVersion: record.metadata?.resourceVersion });
  });
}
