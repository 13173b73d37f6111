import { patched } from "../../../cluster/json";
import type { LiveObject, Write } from "../../../cluster/state/global-objects";

/** A value as it comes back from a server or a record. */
export const overTheWire = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/** A store's objects after these writes. */
export function written(stored: readonly LiveObject[], writes: readonly Write[]): LiveObject[] {
  let all = [...stored];
  for (const write of overTheWire(writes)) {
    const { collection, inEtcd, name } = write;
    const found = all.find((each) => each.collection === collection && each.name === name);
    if ("create" in write) all = found ? all : [...all, { collection, inEtcd, name, object: write.create }];
    else if ("delete" in write) all = all.filter((each) => each !== found);
    else all = all.map((each) => (each === found ? { ...each, object: patched(each.object, write.patch) } : each));
  }
  return all;
}
