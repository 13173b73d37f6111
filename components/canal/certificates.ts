// Canal's own copy of a node's credentials for etcd. Its paths outlast a renewal, as they must: Flannel's CNI plugin
// remembers them for each pod until that is deleted.
import { join } from "node:path";
import type { V1Container, V1Volume } from "@kubernetes/client-node";
import type { EtcdFiles } from "../../cluster/etcd";
import { scriptCommand } from "../../cluster/scripts";
import { etcdFolders, pathInPod } from "../etcd/mounts";
import { fieldEnv, hostVolume } from "../kube/objects";

export function filesIn(certDir: string): EtcdFiles {
  return { ca: `${certDir}/ca_cert.crt`, cert: `${certDir}/cert.crt`, key: `${certDir}/key.pem` };
}

/** The copy is the volume that `etcdFolders` names for it. */
export function certificateInstaller(
  image: string,
  source: EtcdFiles,
  certDir: string,
): { container: V1Container; volumes: V1Volume[] } {
  const sources = etcdFolders(source, "etcd-source");
  const container = {
    name: "install-certificates",
    image,
    command: [
      ...scriptCommand(join(__dirname, "install-certificates.sh"), ["/dev/termination-log", "/copy"]),
      ...[source.ca, source.cert, source.key].map(pathInPod),
    ],
    env: [fieldEnv("NODE_NAME", "spec.nodeName")],
    volumeMounts: [...sources.mounts, { name: "etcd-0", mountPath: "/copy" }],
  };
  return { container, volumes: [...sources.volumes, hostVolume("etcd-0", certDir, "DirectoryOrCreate")] };
}
