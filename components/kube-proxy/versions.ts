import { coerce, type SemVer } from "semver";
import { isLinux, namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import type { PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import { parseReference } from "../core/config/image-reference";
import type { KubeProxySettings } from "./settings";

function versionOf(image: string): SemVer | undefined {
  return coerce(/^v?1\.\d+\.\d+/.exec(parseReference(image).tag ?? "")?.[0]) ?? undefined;
}

/** `version` changes the tag and keeps the registry. */
export function wantedImage({ image, version }: KubeProxySettings, current: string): string {
  if (image) return image;
  return version === undefined || version === parseReference(current).tag
    ? current
    : `${current.replace(/(:[^:/@]+)?(@.*)?$/, "")}:${version}`;
}

/** Before 1.31 the mode is behind a feature gate or absent. An image whose tag is no version is assumed to have it. */
export function knowsNftables(image: string): boolean {
  return (versionOf(image)?.minor ?? Infinity) >= 31;
}

/** Kubernetes' version skew policy, in minor versions. */
export function checkSkew(image: string, { version, facts, diagnostics }: PlanContext): void {
  const proxy = versionOf(image);
  const server = coerce(version);
  if (!proxy || !server) {
    diagnostics.skip("kube-proxy's version against the cluster's", `the tag of ${image} is no version`);
    return;
  }
  const allowed = proxy.minor >= 25 ? 3 : 2;
  const refuse = (reason: string, remedy: string): void =>
    diagnostics.refuse({ path: settingPath("kubeProxy", "version"), value: `v${proxy.version}`, reason, remedy });
  const matching = `Set it to v${version}.`;
  const distant = facts.nodes.filter(
    (node) => isLinux(node) && Math.abs((coerce(node.kubeletVersion) ?? proxy).minor - proxy.minor) > allowed,
  );

  if (proxy.minor > server.minor) {
    refuse(
      `kube-proxy must not be newer than the API server, which is v${version}.`,
      `Upgrade the control plane first. ${matching}`,
    );
  } else if (server.minor - proxy.minor > allowed) {
    refuse(`kube-proxy may be ${allowed} minor versions behind the API server, which is v${version}.`, matching);
  } else if (distant.length > 0) {
    refuse(
      `kube-proxy may be ${allowed} minor versions from the kubelet, and is further on ${listOf(namesOf(distant))}.`,
      "Upgrade those kubelets first.",
    );
  } else if (proxy.compare(server) < 0) {
    diagnostics.warn(
      `kube-proxy v${proxy.version} is behind the control plane. To follow it, set weft:kubeProxy.version to v${version}.`,
    );
  }
}
