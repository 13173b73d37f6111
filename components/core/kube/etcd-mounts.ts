// How a container finds its node's credentials for etcd.
import { posix } from "node:path";
import type { V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import type { EtcdFiles } from "../../../cluster/state/etcd";
import { literal } from "../../../cluster/scripts";

/** For an argument or a variable of a container that has `NODE_NAME`. */
export function pathInPod(path: string): string {
  return literal(path).replaceAll("{node}", () => "$(NODE_NAME)");
}

/** The folders of the node's credentials, at the same paths as on the node. A pod waits until they are there. */
export function etcdFolders(
  files: EtcdFiles | undefined,
  name = "etcd",
): { volumes: V1Volume[]; mounts: V1VolumeMount[] } {
  const folders = [...new Set((files ? [files.ca, files.cert, files.key] : []).map((file) => posix.dirname(file)))];
  return {
    volumes: folders.map((path, index) => ({ name: `${name}-${index}`, hostPath: { path, type: "Directory" } })),
    mounts: folders.map((mountPath, index) => ({ name: `${name}-${index}`, mountPath, readOnly: true })),
  };
}
