import { on } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { controlPlane } from "../lab/topology";
import { inLab, scratchFile } from "./harness";

/** Starts another API server on cp1, with the same CA and data of its own, and returns a kubeconfig for it. */
export async function startSecondCluster() {
  await on(
    controlPlane,
    `pid=$(pgrep --oldest kube-apiserver)
     mapfile -d '' words </proc/$pid/cmdline
     cp /proc/$pid/exe /root/second-apiserver
     systemd-run --unit second-cluster /root/second-apiserver "\${words[@]:1}" --secure-port=6444 --etcd-prefix=/second`,
  );
  const kubeconfig = scratchFile(
    (await on(controlPlane, "cat /etc/kubernetes/super-admin.conf"))
      .replace(":6443", ":6444")
      .replaceAll("kubernetes-super-admin@kubernetes", "weft-lab"),
  );
  const answers = ["kubectl", "--kubeconfig", kubeconfig, "get", "service", "kubernetes"];
  await waitUntil("the second cluster", async () => (await inLab(answers)).status === 0);
  return kubeconfig;
}

export const stopSecondCluster = () => on(controlPlane, "systemctl kill --signal KILL second-cluster");
