import { execFileSync } from "node:child_process";
import { archivesIn } from "../../lab/lifecycle";
import { versions } from "../../lab/versions";

const needed = [versions.olderCalico, versions.calico].flatMap((version) =>
  ["node", "cni", "kube-controllers", "typha"].map((name) => `quay.io/calico/${name}:${version}`),
);

const manifests = archivesIn(process.env.WEFT_LAB_IMAGES).map((archive) =>
  execFileSync("tar", ["--extract", "--to-stdout", "--no-anchored", "--file", archive, "manifest.json"]),
);

/** Whether the lab's image folder has Calico, in both versions. */
export const hasCalico = needed.every((image) => manifests.some((manifest) => manifest.includes(`"${image}"`)));
