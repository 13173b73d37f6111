// Endpoints that cannot work.
import { X509Certificate } from "node:crypto";
import type { V1PodSpec } from "@kubernetes/client-node";
import { isAddress } from "../../../cluster/cidr";
import { splitEndpoint } from "../../../cluster/endpoint";
import { apiRouteOf } from "../../../cluster/state/api-route";
import { apiServersOf } from "../../../cluster/state/api-servers";
import { isControlPlane, namesOf } from "../../../cluster/state/nodes";
import { balancerName } from "../../../cluster/steps/api-endpoint";
import { listOf } from "../../../cluster/wording";
import type { LocalBalancerSettings } from "../../core/config/api-endpoint";
import { settingPath } from "../../core/config/diagnostics";
import type { PlanContext } from "../../core/plan/context";

const path = settingPath("cluster", "apiEndpoint");
const balancerPath = (key: string): string => settingPath("cluster", "localBalancer", key);

export function checkCertificates(endpoint: string, { facts, diagnostics }: PlanContext): void {
  const { host } = splitEndpoint(endpoint);
  // An endpoint that is one control plane's own address or name never leads to another.
  const all = apiServersOf(facts);
  const named = all.filter((server) => server.endpoint === endpoint || `${host}.`.startsWith(`${server.node}.`));
  const certificates = (facts.servingCertificates ?? []).filter(
    (each) => named.length === 0 || named.some((server) => server.endpoint === each.endpoint),
  );
  const lacking = certificates.filter(({ pem }) => {
    const certificate = new X509Certificate(pem);
    return (isAddress(host) ? certificate.checkIP(host) : certificate.checkHost(host)) === undefined;
  });
  if (lacking.length > 0) {
    diagnostics.refuse({
      path,
      reason: `The API's certificate at ${listOf(lacking.map((each) => each.endpoint))} does not name ${host}, so no node would trust it there.`,
      remedy: "Add it to apiServer.certSANs in kubeadm's configuration, and issue the certificate again.",
    });
  }
  const unread = (named.length > 0 ? named : all).filter(
    (server) => !certificates.some((each) => each.endpoint === server.endpoint),
  );
  if (unread.length > 0) {
    diagnostics.skip(
      `that the API's certificate on ${listOf(unread.map(({ node }) => node))} names ${host}`,
      "it cannot be read from here; each node checks before it uses it",
    );
  }
}

/** kube-proxy has one address for all nodes, and a control plane gets no balancer. */
function checkControlPlanes({ port, managed }: LocalBalancerSettings, { facts, diagnostics }: PlanContext): void {
  const notListening = apiServersOf(facts).filter(
    (server) => server.listensOnLoopback !== undefined && (!server.listensOnLoopback || server.port !== port),
  );
  if (notListening.length === 0) return;
  const nodes = listOf(notListening.map(({ node }) => node));
  if (!managed) {
    diagnostics.skip(`that your balancer runs on ${nodes} too`, "that takes a pod there; `pulumi up` checks first");
    return;
  }
  diagnostics.refuse({
    path: balancerPath("port"),
    value: port,
    reason: `Nothing listens at 127.0.0.1:${port} on ${nodes}, where kube-proxy would look for the API.`,
    remedy: "Use kube-apiserver's --secure-port, and give it a --bind-address that includes loopback.",
  });
}

const reservedPorts: Readonly<Record<number, string>> = {
  10248: "the kubelet",
  10250: "the kubelet",
  10249: "kube-proxy",
  10256: "kube-proxy",
};

function hostPortsOf({ hostNetwork, containers }: V1PodSpec): unknown[] {
  return containers.flatMap(({ ports = [], livenessProbe, readinessProbe, startupProbe }) => [
    ...ports
      .filter(({ protocol = "TCP" }) => protocol === "TCP")
      .map(({ hostPort, containerPort }) => (hostNetwork ? containerPort : hostPort)),
    ...(hostNetwork ? [livenessProbe, readinessProbe, startupProbe] : []).map(
      (probe) => (probe?.httpGet ?? probe?.tcpSocket)?.port,
    ),
  ]);
}

/** Goes by what pods declare. Each node looks for other listeners before it gets its balancer. */
function checkPorts(settings: LocalBalancerSettings, { facts, diagnostics }: PlanContext): void {
  const workers = namesOf(facts.nodes.filter((node) => !isControlPlane(node)));
  const users = [
    ...facts.daemonSets
      .filter(
        ({ spec }) =>
          !Object.keys(spec?.template.spec?.nodeSelector ?? {}).some((key) => /\/(control-plane|master)$/.test(key)),
      )
      .map(({ metadata, spec }) => ({ name: `DaemonSet ${metadata?.name ?? ""}`, pod: spec?.template.spec })),
    ...facts.staticPods
      .filter(
        ({ metadata, spec }) => workers.includes(spec?.nodeName ?? "") && !metadata?.name?.startsWith(balancerName),
      )
      .map(({ metadata, spec }) => ({ name: `static pod ${metadata?.name ?? ""}`, pod: spec })),
  ];
  for (const key of ["port", "healthPort"] as const) {
    const value = settings[key];
    const user = reservedPorts[value] ?? users.find(({ pod }) => pod && hostPortsOf(pod).includes(value))?.name;
    if (user === undefined) continue;
    diagnostics.refuse({
      path: balancerPath(key),
      value,
      reason: `On the workers, ${user} has that port.`,
      remedy: "Choose another. If that is a balancer for the API, use it with localBalancer.managed: false.",
    });
  }
}

function checkPortStays({ port }: LocalBalancerSettings, { facts, diagnostics }: PlanContext): void {
  const old = facts.nodes.map(apiRouteOf).find((route) => route?.revision !== undefined && route.port !== port);
  if (!old) return;
  diagnostics.refuse({
    path: balancerPath("port"),
    value: port,
    reason: `The balancers listen on ${old.port}, and kube-proxy would lose the API until its rollout caught up.`,
    remedy: "Set it back. To change it, first run without `apiEndpoint: local`.",
  });
}

export function checkLocal(settings: LocalBalancerSettings, server: string, context: PlanContext): void {
  checkCertificates(server, context);
  checkControlPlanes(settings, context);
  checkPortStays(settings, context);
  if (!settings.managed) return;
  checkPorts(settings, context);
  if (apiServersOf(context.facts).length > 0) return;
  context.diagnostics.refuse({
    path,
    reason: "No Node is a control plane, so a balancer would have nowhere to send connections.",
    remedy: "Give the API's address instead, or bring your own balancer with localBalancer.managed: false.",
  });
}
