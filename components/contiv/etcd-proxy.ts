// Contiv talks to one member of etcd, and can show it no certificate. So it talks to an HAProxy on its node, which can do both.
import { isAddress } from "../../cluster/cidr";
import { endpointAt, splitEndpoint } from "../../cluster/endpoint";
import { literal } from "../../cluster/scripts";
import { datastoreSettings } from "../core/plan/datastore";
import { etcdFolders, pathInPod } from "../core/kube/containers";
import type { Etcd } from "../core/plan/etcd";
import { fieldEnv, nodeDaemonSet, plainEnv } from "../core/kube/objects";
import type { Agent } from "../core/plan/agent";
import { places, ports } from "./names";
import { answersAt, readiness } from "./pods";

const place = places.etcdProxy;
const workDir = "/work";

/** HAProxy wants the certificate and its key in one file. */
const start = `cd ${workDir} && printf %s "$CONFIG" >haproxy.cfg &&
{ [ $# = 0 ] || { cat "$1" >ca.pem && { cat "$2" && echo && cat "$3"; } >client.pem; }; } &&
exec haproxy -W -db -f haproxy.cfg`;

function serverLine(endpoint: string, index: number): string {
  const { host } = splitEndpoint(endpoint);
  // Parsed as a URL, the endpoint would lose a port that is its scheme's default.
  const address = endpointAt(host, endpoint.slice(endpoint.lastIndexOf(":") + 1));
  // HAProxy cannot check an address against a certificate. Then it is enough that etcd's CA has signed it for a server.
  const name = endpoint.startsWith("https:") && !isAddress(host) ? ` verifyhost ${host}` : "";
  // One member at a time, because Contiv reads without a quorum and expects to see what it has just written.
  return `  server etcd${index + 1} ${address}${name}${index > 0 ? " backup" : ""}`;
}

function haproxyConfig({ endpoints, files }: Etcd): string {
  return [
    "global",
    "  maxconn 2000",
    "  log stdout format raw daemon notice",
    "  noreuseport",
    "defaults",
    "  mode http",
    "  log global",
    "  timeout connect 2s",
    // A watch is silent until something changes.
    "  timeout client 24d",
    "  timeout server 24d",
    "  timeout check 5s",
    "listen etcd",
    `  bind 127.0.0.1:${ports.etcdProxy}`,
    // Anything on the node can connect here, and the same etcd may hold Kubernetes' data behind the v3 API.
    "  http-request deny unless { path /v2/keys } || { path_beg /v2/keys/ }",
    "  http-request deny if { path,url_dec -m sub /.. }",
    "  option redispatch 1",
    "  option httpchk GET /v2/keys/",
    "  default-server check inter 2s fall 3 rise 2 on-marked-down shutdown-sessions init-addr libc,none" +
      (files ? " ssl verify required ca-file ca.pem crt client.pem" : ""),
    ...endpoints.map(serverLine),
    "",
  ].join("\n");
}

/** @param image An HAProxy 2.2 or later, with a shell. */
export function etcdProxyAgent(etcd: Etcd, image: string): Agent {
  const { files } = etcd;
  const { volumes, mounts } = etcdFolders(files);
  const container = {
    name: "haproxy",
    image,
    command: [
      ...["sh", "-c", start, "start"].map(literal),
      ...(files ? [files.ca, files.cert, files.key] : []).map(pathInPod),
    ],
    env: [fieldEnv("NODE_NAME", "spec.nodeName"), ...plainEnv({ CONFIG: haproxyConfig(etcd) })],
    ...readiness(answersAt(ports.etcdProxy, "/v2/keys/")),
    resources: { requests: { cpu: "10m", memory: "32Mi" } },
    // A node's key for etcd is readable by root alone, and may belong to another user.
    securityContext: {
      runAsUser: 0,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"], add: ["DAC_OVERRIDE"] },
    },
    volumeMounts: [{ name: "work", mountPath: workDir }, ...mounts],
  };
  const pod = {
    automountServiceAccountToken: false,
    // Contiv's watches never end by themselves.
    terminationGracePeriodSeconds: 1,
    containers: [container],
    volumes: [{ name: "work", emptyDir: { medium: "Memory" } }, ...volumes],
  };
  return {
    name: place.name,
    section: "etcd",
    settings: { image, ...datastoreSettings(etcd) },
    effects: () => ["netplugin and netmaster restart with it"],
    daemonSet: nodeDaemonSet(place, { "k8s-app": place.name }, pod),
    objects: {},
  };
}
