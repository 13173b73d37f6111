// Upstream's images.
import { gte } from "semver";
import type { FlannelNetwork } from "./config-files";

export const cniPluginImage = "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel1";

/** Where Flannel's images are, by the first release that is there. */
const repositories = [
  ["v0.26.4", "ghcr.io/flannel-io"],
  ["v0.21.0", "docker.io/flannel"],
  ["v0.16.0", "docker.io/flannelcni"],
] as const;
const oldestRepository = "quay.io/coreos";

/** Every repository that upstream's manifests have used. */
export const upstreamRepositories = [
  ...[...repositories.map(([, each]) => each), oldestRepository].map((each) => `${each}/flannel`),
  "docker.io/rancher/mirrored-flannelcni-flannel",
];

export function flannelImage({ version }: FlannelNetwork): string {
  const [, repository = oldestRepository] = repositories.find(([first]) => gte(version, first, { loose: true })) ?? [];
  return `${repository}/flannel:${version}`;
}
