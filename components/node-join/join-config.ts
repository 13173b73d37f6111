import { createHash, X509Certificate } from "node:crypto";
import { gte } from "semver";
import type { Discovery } from "../../cluster/discovery";
import { labels, unverifiedTaint } from "../../cluster/marks";
import type { Host } from "../config/hosts";
import type { JoinSettings } from "./settings";

const firstWithV1beta4 = "1.31.0";
const discoveryTimeout = "1m0s";

/** kubeadm's pins: the SHA-256 of each certificate's public key, whatever the key's algorithm. */
export function caPins(pem: string): string[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map((certificate) => {
    const key = new X509Certificate(certificate).publicKey.export({ type: "spki", format: "der" });
    return `sha256:${createHash("sha256").update(key).digest("hex")}`;
  });
}

export interface JoinTerms {
  readonly discovery: Discovery;
  /** The cluster's. kubeadm joins only a cluster of its own minor version. */
  readonly version: string;
  readonly token: string;
  readonly settings: JoinSettings;
}

export function joinConfiguration(host: Host, { discovery, version, token, settings }: JoinTerms): object {
  const v1beta4 = gte(version, firstWithV1beta4);
  const { hostname, port } = new URL(discovery.server);
  const kubeletArgs = {
    "node-labels": `${labels.joined}=true`,
    ...(host.nodeIp.length > 0 && { "node-ip": host.nodeIp.join(",") }),
  };
  return {
    apiVersion: `kubeadm.k8s.io/${v1beta4 ? "v1beta4" : "v1beta3"}`,
    kind: "JoinConfiguration",
    discovery: {
      bootstrapToken: { apiServerEndpoint: `${hostname}:${port || 443}`, token, caCertHashes: caPins(discovery.caPem) },
      ...(!v1beta4 && { timeout: discoveryTimeout }),
    },
    ...(v1beta4 && { timeouts: { discovery: discoveryTimeout } }),
    nodeRegistration: {
      name: host.nodeName,
      // The kubelet registers with the taint, so there is no moment in which a workload could land.
      taints: [unverifiedTaint],
      kubeletExtraArgs: v1beta4 ? Object.entries(kubeletArgs).map(([name, value]) => ({ name, value })) : kubeletArgs,
      ignorePreflightErrors: settings.ignorePreflightErrors,
    },
  };
}
