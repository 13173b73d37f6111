// The images that a node must have before its agent stops.
import type { V1Container } from "@kubernetes/client-node";
import type { Change } from "./change";

export type Image = Pick<V1Container, "image" | "imagePullPolicy">;

function isAlwaysPulled({ image = "", imagePullPolicy }: Image): boolean {
  const isPinned = /[:@][^/]+$/.test(image) && !image.endsWith(":latest");
  return imagePullPolicy ? imagePullPolicy === "Always" : !isPinned;
}

/**
 * Those for which a pull could do something. A Node's own list may be minutes old, so only an image that is in use
 * there counts as present.
 * @param mode The mode that the node comes from.
 */
export function imagesToPull(
  { daemonSet, move }: Pick<Change, "daemonSet" | "move">,
  mode: string,
  inUse: readonly (string | undefined)[],
): Image[] {
  const { initContainers = [], containers = [] } = (!move.removes && daemonSet.spec?.template.spec) || {};
  const all = [...initContainers, ...containers, ...(move.clear[mode]?.containers ?? [])];
  return all
    .filter(({ image }, index) => all.findIndex((other) => other.image === image) === index)
    .filter((each) => isAlwaysPulled(each) || !inUse.includes(each.image))
    .map(({ image, imagePullPolicy }) => ({ image, imagePullPolicy }));
}
