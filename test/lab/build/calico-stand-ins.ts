// Images under Calico's names that hold nothing of it. They let Canal on etcd run with its real flanneld.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../process";
import { versions } from "../versions";
import type { Image } from "./image-archive";

export const standInScripts = join(__dirname, "../stand-ins/calico");

export async function calicoStandIns(layer: string, shell: string): Promise<Image[]> {
  const scripts = { install: "opt/cni/bin/install", "cni-plugin": "opt/cni/bin/calico", node: "usr/sbin/start_runit" };
  for (const [name, path] of Object.entries(scripts)) {
    await run(["install", "-D", join(standInScripts, `${name}.sh`), join(layer, path)]);
  }
  mkdirSync(join(layer, "usr/bin"), { recursive: true });
  writeFileSync(join(layer, "usr/bin/check-status"), "#!/bin/sh\n", { mode: 0o755 });
  const entrypoints = { cni: undefined, node: ["start_runit"], "kube-controllers": ["sleep", "2147483647"] };
  return Object.entries(entrypoints).map(([name, entrypoint]) => ({
    tags: [`quay.io/calico/${name}:${versions.calicoStandIn}`],
    layers: [shell, layer],
    entrypoint,
  }));
}
