import { createHash, X509Certificate } from "node:crypto";
import { labels, unverifiedTaint } from "../../cluster/names";
import type { Host } from "../core/config/hosts";
import type { HostJoinSettings } from "../core/config/join";

const discoveryTimeout = "1m0s";

export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

/** kubeadm's pins: the SHA-256 of each certificate's public key, whatever the key's algorithm. */
export function caPins(pem: string): string[] {
  return certificatesIn(pem).map(({ publicKey }) => {
    const key = publicKey.export({ type: "spki", format: "der" });
    return `sha256:${createHash("sha256").update(key).digest("hex")}`;
  });
}

export interface JoinOptions {
  /** `host:port`. */
  readonly endpoint: string;
  /** The cluster tells new nodes the same endpoint. */
  readonly isPublished: boolean;
  readonly caPem: string;
  readonly certDir: string;
  readonly token: string;
  readonly settings: HostJoinSettings;
}

export function discoveryFile({ endpoint, caPem }: JoinOptions): object {
  const cluster = { server: `https://${endpoint}`, "certificate-authority-data": btoa(caPem) };
  return { apiVersion: "v1", kind: "Config", clusters: [{ name: "", cluster }] };
}

/** After discovery by token, kubeadm goes on at the published endpoint. Only a file keeps it at another. */
function discovery({ endpoint, isPublished, caPem, token }: JoinOptions): object {
  return isPublished
    ? { bootstrapToken: { apiServerEndpoint: endpoint, token, caCertHashes: caPins(caPem) } }
    : { file: { kubeConfigPath: "discovery" }, tlsBootstrapToken: token };
}

export function joinConfiguration(host: Host, version: "v1beta3" | "v1beta4", options: JoinOptions): object {
  const { settings } = options;
  const v1beta4 = version === "v1beta4";
  const kubeletArgs = {
    ...settings.kubeletArgs,
    "node-labels": `${labels.joined}=true`,
    ...(host.nodeIp.length > 0 && { "node-ip": host.nodeIp.join(",") }),
  };
  return {
    apiVersion: `kubeadm.k8s.io/${version}`,
    kind: "JoinConfiguration",
    caCertPath: `${settings.certDir ?? options.certDir}/ca.crt`,
    discovery: { ...discovery(options), ...(!v1beta4 && { timeout: discoveryTimeout }) },
    ...(v1beta4 && { timeouts: { discovery: discoveryTimeout } }),
    nodeRegistration: {
      name: host.nodeName,
      criSocket: settings.criSocket,
      // The kubelet registers with the taints, so there is no moment in which a workload could land.
      taints: [unverifiedTaint, ...host.taints],
      kubeletExtraArgs: v1beta4 ? Object.entries(kubeletArgs).map(([name, value]) => ({ name, value })) : kubeletArgs,
    },
  };
}
