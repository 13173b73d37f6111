// Images under Calico's names that hold nothing of it. They let Canal on etcd run with its real flanneld.
import { join } from "node:path";
import { run } from "../process";
import { versions } from "../versions";
import type { Image } from "./image-archive";

export const standInScripts = join(__dirname, "../stand-ins/calico");

export async function calicoStandIns(layer: string, shell: string): Promise<Image[]> {
  const scripts = { install: "opt/cni/bin/install", "cni-plugin": "opt/cni/bin/calico", node: "start" };
  for (const [name, path] of Object.entries(scripts)) {
    await run(["install", "-D", join(standInScripts, `${name}.sh`), join(layer, path)]);
  }
  await run(["install", "-D", "/dev/stdin", join(layer, "usr/bin/check-status")], { input: "#!/bin/sh\n" });
  const entrypoints = { cni: undefined, node: ["/start"], "kube-controllers": ["sleep", "2147483647"] };
  return Object.entries(entrypoints).map(([name, entrypoint]) => ({
    tags: [`quay.io/calico/${name}:${versions.calicoStandIn}`],
    layers: [shell, layer],
    entrypoint,
  }));
}
