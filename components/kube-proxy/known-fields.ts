import { type Findings, settingPath } from "../config/findings";
import { isMap } from "../config/section";
import { nearest } from "../config/values";
import type { ProxyConfig } from "./config-file";

const syncing = "syncPeriod minSyncPeriod";

/** KubeProxyConfiguration as of 1.34, to the depth that people write by hand. */
const knownFields: Readonly<Record<string, string>> = {
  "": `apiVersion kind featureGates clientConnection logging hostnameOverride bindAddress healthzBindAddress
    metricsBindAddress bindAddressHardFail enableProfiling showHiddenMetricsForVersion iptables ipvs nftables winkernel
    detectLocalMode detectLocal clusterCIDR nodePortAddresses oomScoreAdj conntrack configSyncPeriod portRange
    windowsRunAsService`,
  clientConnection: "kubeconfig acceptContentTypes contentType qps burst",
  logging: "format flushFrequency verbosity vmodule options",
  iptables: `${syncing} masqueradeBit masqueradeAll localhostNodePorts`,
  ipvs: `${syncing} scheduler excludeCIDRs strictARP tcpTimeout tcpFinTimeout udpTimeout`,
  nftables: `${syncing} masqueradeBit masqueradeAll`,
  detectLocal: "bridgeInterface interfaceNamePrefix",
  conntrack: "maxPerCore min tcpEstablishedTimeout tcpCloseWaitTimeout tcpBeLiberal udpTimeout udpStreamTimeout",
};

/** kube-proxy ignores a field that it does not know. Only a warning, since a newer one may have it. */
export function warnOfUnknownFields(config: ProxyConfig, findings: Findings, parent: string[] = []): void {
  const known = knownFields[parent.join(".")]?.split(/\s+/);
  if (!known) return;
  for (const [field, value] of Object.entries(config)) {
    const guess = nearest(field, known);
    if (!known.includes(field)) {
      const path = settingPath("kubeProxy", "config", ...parent, field);
      findings.warn(
        `${path} is not a field that Weft knows; it is passed on.${guess ? ` Did you mean ${guess}?` : ""}`,
      );
    } else if (isMap(value)) warnOfUnknownFields(value, findings, [...parent, field]);
  }
}
