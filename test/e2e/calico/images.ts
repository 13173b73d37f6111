import { execFileSync } from "node:child_process";
import { archivesIn } from "../../lab/lifecycle";

const manifests = archivesIn(process.env.WEFT_LAB_IMAGES).map((archive) =>
  execFileSync("tar", ["--extract", "--to-stdout", "--no-anchored", "--file", archive, "manifest.json"]),
);

/** Whether the lab's image folder has Calico in all these versions. */
export const hasCalico = (...releases: string[]) =>
  releases
    .flatMap((version) =>
      ["node", "cni", "kube-controllers", "typha"].map((name) => `quay.io/calico/${name}:${version}`),
    )
    .every((image) => manifests.some((manifest) => manifest.includes(`"${image}"`)));
