// Felix's settings: the names that Weft knows, and how the stack's are parsed.
// Felix gets them as environment variables, so that a change reaches a node only with a new pod.
import { isMap } from "../../cluster/json";
import { listOf } from "../../cluster/wording";
import { settingPath } from "../core/config/diagnostics";
import { isBlank } from "../core/config/section";
import { Invalid, nearest, seconds } from "../core/config/values";
import type { PlanContext } from "../core/plan/context";
import type { Metrics } from "../core/plan/pod-settings";

/** Felix's variables by name, in upper case and without `FELIX_`. */
export type Felix = Readonly<Record<string, string>>;

export const felixMetrics: Metrics = {
  usualPort: 9091,
  variables: (port) => ({ FELIX_PROMETHEUSMETRICSENABLED: "true", FELIX_PROMETHEUSMETRICSPORT: String(port) }),
};

type Scalar = string | number | boolean;
export type FelixArgs = Readonly<Record<string, Scalar | readonly Scalar[]>>;

const words = (text: string): string[] => text.trim().split(/\s+/);

/** These variables take a bare number of seconds, where a FelixConfiguration takes `90s`. */
const inSeconds = words(`
  BPFIPFragTimeout BPFKubeProxyMinSyncPeriod DataplaneWatchdogTimeout DebugPanicAfter DebugSimulateCalcGraphHangAfter
  DebugSimulateDataplaneApplyDelay DebugSimulateDataplaneHangAfter EndpointReportingDelaySecs FlowLogsFlushInterval
  InterfaceRefreshInterval IpsetsRefreshInterval IptablesLockTimeoutSecs IptablesPostWriteCheckIntervalSecs
  IptablesRefreshInterval LiveMigrationRouteConvergenceTime LocalSubnetL2ReachabilityRefreshInterval NetlinkTimeoutSecs
  NftablesRefreshInterval ReportingIntervalSecs ReportingTTLSecs RouteRefreshInterval TyphaReadTimeout TyphaWriteTimeout
  UsageReportingInitialDelaySecs UsageReportingIntervalSecs WireguardPersistentKeepAlive XDPRefreshInterval
`);

const felixNames = [
  ...inSeconds,
  ...words(`
  AWSSrcDstCheck AllowIPIPPacketsFromWorkloads AllowVXLANPacketsFromWorkloads BPFAttachType BPFCTLBLogFilter
  BPFConnectTimeLoadBalancing BPFConnectTimeLoadBalancingEnabled BPFConntrackCleanupMode BPFConntrackLogLevel
  BPFConntrackTimeouts BPFDSROptoutCIDRs BPFDataIfacePattern BPFDisableGROForIfaces BPFDisableUnprivileged BPFEnabled
  BPFEnforceRPF BPFExcludeCIDRsFromNAT BPFExportBufferSizeMB BPFExtToServiceConnmark BPFExternalServiceMode
  BPFForceTrackPacketsFromIfaces BPFHostConntrackBypass BPFHostNetworkedNATWithoutCTLB BPFIPFragmentReassemblyEnabled
  BPFJITHardening BPFKubeProxyEndpointSlicesEnabled BPFKubeProxyHealthzPort BPFKubeProxyIptablesCleanupEnabled
  BPFL3IfacePattern BPFLogFilters BPFLogLevel BPFMaglevMaxEndpointsPerService BPFMaglevMaxServices BPFMapSizeConntrack
  BPFMapSizeConntrackCleanupQueue BPFMapSizeConntrackScaling BPFMapSizeIPSets BPFMapSizeIfState BPFMapSizeNATAffinity
  BPFMapSizeNATBackend BPFMapSizeNATFrontend BPFMapSizePerCPUConntrack BPFMapSizeRoute BPFOverlayHostSourceIP
  BPFPSNATPorts BPFPolicyDebugEnabled BPFProfiling BPFRedirectToPeer BpfIpv6Support CalicoVersion CgroupV2Path
  ChainInsertMode ClusterGUID ClusterType DataplaneDriver DatastoreType DebugBPFCgroupV2 DebugBPFMapRepinEnabled
  DebugCPUProfilePath DebugDisableLogDropping DebugHost DebugMemoryProfilePath DebugPort DebugSimulateDataRace
  DefaultEndpointToHostAction DeviceRouteProtocol DeviceRouteSourceAddress DeviceRouteSourceAddressIPv6
  DisableConntrackInvalidCheck EndpointReportingEnabled EndpointStatusPathPrefix EtcdAddr EtcdCaFile EtcdCertFile
  EtcdEndpoints EtcdKeyFile EtcdScheme ExternalNodesCIDRList FailsafeInboundHostPorts FailsafeOutboundHostPorts
  FeatureDetectOverride FeatureGates FelixHostname FloatingIPs FlowLogsCollectorDebugTrace FlowLogsGoldmaneServer
  FlowLogsLocalReporter FlowLogsPolicyEvaluationMode GenericXDPEnabled GoGCThreshold GoMaxProcs GoMemoryLimitMB
  HealthEnabled HealthHost HealthPort HealthTimeoutOverrides IPForwarding IPv4ElevatedRoutePriority
  IPv4NormalRoutePriority IPv4VXLANTunnelAddr IPv6ElevatedRoutePriority IPv6NormalRoutePriority IPv6VXLANTunnelAddr
  InterfaceExclude InterfacePrefix IpInIpEnabled IpInIpMtu IpInIpTunnelAddr IptablesBackend IptablesFilterAllowAction
  IptablesFilterDenyAction IptablesLockFilePath IptablesLockProbeIntervalMillis IptablesMangleAllowAction
  IptablesMarkMask IptablesNATOutgoingInterfaceFilter Ipv6Support IstioAmbientMode IstioDSCPMark KubeNodePortRanges
  LocalSubnetL2Reachability LogActionRateLimit LogActionRateLimitBurst LogConnectionTransitionsPrefix
  LogDebugFilenameRegex LogFilePath LogPrefix LogSeverityFile LogSeverityScreen LogSeveritySys MTUIfacePattern
  MaxIpsetSize MetadataAddr MetadataPort NATOutgoingAddress NATOutgoingExclusions NATPortRange
  NFTablesFlowTableDataIfacePattern NFTablesFlowTableOffload NFTablesMode NftablesFilterAllowAction
  NftablesFilterDenyAction NftablesMangleAllowAction NftablesMarkMask OpenstackRegion PolicySyncPathPrefix
  ProgramClusterRoutes PrometheusGoMetricsEnabled PrometheusMetricsCAFile PrometheusMetricsCertFile
  PrometheusMetricsClientAuth PrometheusMetricsEnabled PrometheusMetricsHost PrometheusMetricsKeyFile
  PrometheusMetricsPort PrometheusProcessMetricsEnabled PrometheusWireGuardMetricsEnabled RemoveExternalRoutes
  RequireMTUFile RouteSource RouteSyncDisabled RouteTableRange RouteTableRanges ServiceLoopPrevention
  SidecarAccelerationEnabled TyphaAddr TyphaCAFile TyphaCN TyphaCertFile TyphaK8sNamespace TyphaK8sServiceName
  TyphaKeyFile TyphaURISAN UsageReportingEnabled UseInternalDataplaneDriver VXLANEnabled VXLANMTU VXLANMTUV6 VXLANPort
  VXLANTunnelMACAddr VXLANTunnelMACAddrV6 VXLANVNI Variant WindowsManageFirewallRules WireguardEnabled
  WireguardEnabledV6 WireguardHostEncryptionEnabled WireguardInterfaceName WireguardInterfaceNameV6
  WireguardListeningPort WireguardListeningPortV6 WireguardMTU WireguardMTUV6 WireguardRoutingRulePriority
  WireguardThreadingEnabled WorkloadSourceSpoofing XDPEnabled
`),
];

const known = new Map(felixNames.map((name) => [name.toUpperCase(), name]));
const timed = new Set(inSeconds.map((name) => name.toUpperCase()));
const secondsInAYear = 365 * 86_400;

const reserved: readonly (readonly [RegExp, string])[] = [
  [/^(DATASTORETYPE|ETCD)/, "Use weft:network.datastore and weft:etcd."],
  [/^TYPHAK8S/, "Use weft:network.typha."],
  [/^FELIXHOSTNAME$/, "Each node has its own name."],
  [/^HEALTHENABLED$/, "A rollout needs Felix's health report."],
];

/** A FelixConfiguration spells a few names differently from the variables. */
function variableFor(given: string): string {
  const name = given
    .trim()
    .replace(/^FELIX_/i, "")
    .toUpperCase();
  return [name, `${name}SECS`, name.replace(/^IPIP/, "IPINIP")].find((each) => known.has(each)) ?? name;
}

function readSetting([given, value]: [string, unknown]): [string, string] {
  const name = variableFor(given);
  const items = [value].flat();
  if (!/^[A-Z][A-Z\d]*$/.test(name) || !items.every((item) => ["string", "number", "boolean"].includes(typeof item))) {
    throw new Invalid(
      `"${given}" is not a setting of Felix with a value or a list.`,
      "Write it like {logSeverityScreen: Warning}.",
    );
  }
  const [, remedy] = reserved.find(([pattern]) => pattern.test(name)) ?? [];
  if (remedy) throw new Invalid(`Weft sets ${given} itself.`, remedy);
  // Felix reads an empty variable as unset.
  const written = items.map((item) => String(item).trim()).join(",") || "none";
  return [name, timed.has(name) && /[a-z]/i.test(written) ? String(seconds(0, secondsInAYear)(written)) : written];
}

export function felix(value: unknown): Felix {
  if (!isMap(value)) {
    throw new Invalid("This must be a map of settings.", "Write it like {logSeverityScreen: Warning}.");
  }
  const entries = Object.entries(value)
    .filter(([, item]) => !isBlank(item))
    .map(readSetting);
  const twice = entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index);
  if (twice) throw new Invalid(`${known.get(twice[0]) ?? twice[0]} is set twice.`, "Keep one spelling.");
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Whether the stack could set this variable to this very value, and how it would spell the name. */
export function settingFor(name: string, value: string): string | undefined {
  try {
    return readSetting([name, value])[1] === value ? known.get(name) : undefined;
  } catch (error) {
    if (error instanceof Invalid) return undefined;
    throw error;
  }
}

export function warnOfUnknownNames(given: Felix, { diagnostics }: PlanContext): void {
  const unknown = Object.keys(given).filter((name) => !known.has(name));
  const named = unknown.map((name) => {
    const guess = nearest(name, felixNames);
    return guess ? `${name} (did you mean ${guess}?)` : name;
  });
  if (named.length > 0) {
    diagnostics.warn(
      `${settingPath("network", "felix")}: Weft does not know ${listOf(named)}. Felix ignores a name that it lacks.`,
    );
  }
}
