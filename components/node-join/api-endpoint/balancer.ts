// The static pod that spreads a worker's connections over all API servers.
import type { V1Pod, V1SecurityContext } from "@kubernetes/client-node";
import type { Facts } from "../../../cluster/state/facts";
import { systemNamespace } from "../../../cluster/names";
import { literal } from "../../../cluster/scripts";
import { balancerName, type Routing } from "../../../cluster/steps/api-endpoint";
import { contentHash, toYaml } from "../../core/kube/encoding";

/** The annotation with the upstream name of an image that `weft:images` has moved. Hosts hold this format. */
const upstreamImage = "weft/upstream-image";

export type Balancer = NonNullable<Routing["balancer"]>;

interface BalancerOptions extends Omit<Balancer, "manifest" | "revision"> {
  readonly port: number;
}

function haproxyConfig({ port, healthPort, upstreams }: BalancerOptions, revision: string): string {
  return [
    "global",
    "  maxconn 4000",
    "  log stdout format raw daemon notice",
    // Without this, HAProxy would share its port with another HAProxy, unnoticed.
    "  noreuseport",
    "defaults",
    "  mode tcp",
    "  log global",
    "  timeout connect 1s",
    // A watch, or an idle `kubectl exec`, may be silent for long.
    "  timeout client 4h",
    "  timeout server 4h",
    "  timeout check 5s",
    "frontend health",
    "  mode http",
    `  bind 127.0.0.1:${healthPort}`,
    "  monitor-uri /healthz",
    `  http-request return content-type text/plain string ${revision} if { path /revision }`,
    "listen api",
    `  bind 127.0.0.1:${port}`,
    "  balance leastconn",
    "  retries 3",
    "  option redispatch 1",
    "  option httpchk GET /readyz",
    // A server that turns anonymous requests away is up too.
    "  http-check expect status 200,401,403",
    // Clients check the certificate themselves. Cutting their connections makes them leave a dead server at once.
    "  default-server check check-ssl verify none inter 2s fall 3 rise 2 on-marked-down shutdown-sessions",
    ...upstreams.map((endpoint, index) => `  server api${index + 1} ${endpoint}`),
    "",
  ].join("\n");
}

/** Only root can use a port below 1024, such as an API's 443. */
function leastPrivilege({ port, healthPort }: BalancerOptions): V1SecurityContext {
  const isLow = Math.min(port, healthPort) < 1024;
  const capabilities = { drop: ["ALL"], ...(isLow && { add: ["NET_BIND_SERVICE"] }) };
  return { runAsUser: isLow ? 0 : 65534, allowPrivilegeEscalation: false, capabilities };
}

/** The config is part of the manifest, so that one rename changes both, or rolls both back. */
function balancerPod(options: BalancerOptions, revision: string, upstream: string): V1Pod {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: balancerName,
      namespace: systemNamespace,
      labels: { "k8s-app": balancerName },
      ...(upstream !== options.image && { annotations: { [upstreamImage]: upstream } }),
    },
    spec: {
      hostNetwork: true,
      priorityClassName: "system-node-critical",
      // The kubelet cannot look up the class while it has no API.
      priority: 2000001000,
      terminationGracePeriodSeconds: 1,
      containers: [
        {
          name: "haproxy",
          image: options.image,
          imagePullPolicy: "IfNotPresent",
          command: [
            "sh",
            "-c",
            literal('printf %s "$CONFIG" >/tmp/haproxy.cfg && exec haproxy -W -db -f /tmp/haproxy.cfg'),
          ],
          env: [{ name: "CONFIG", value: haproxyConfig(options, revision) }],
          livenessProbe: {
            httpGet: { host: "127.0.0.1", port: options.healthPort, path: "/healthz" },
            timeoutSeconds: 5,
          },
          resources: { requests: { cpu: "25m", memory: "32Mi" } },
          securityContext: leastPrivilege(options),
        },
      ],
    },
  };
}

export function runningBalancers({ staticPods }: Facts): V1Pod[] {
  return staticPods.filter(({ metadata }) => metadata?.name?.startsWith(`${balancerName}-`));
}

export function imageOf({ spec }: V1Pod): string | undefined {
  return spec?.containers[0]?.image;
}

export function upstreamImageOf(balancer: V1Pod): string | undefined {
  return balancer.metadata?.annotations?.[upstreamImage] ?? imageOf(balancer);
}

export function balancerFor(options: BalancerOptions, upstream = options.image): Balancer {
  // A hash of the settings and not of the manifest, so that a newer Weft restarts no balancer.
  const revision = contentHash(options);
  return { ...options, revision, manifest: toYaml(balancerPod(options, revision, upstream)) };
}
