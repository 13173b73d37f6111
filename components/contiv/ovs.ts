// Open vSwitch, from netplugin's image. It has a pod of its own, so that the switch runs on while netplugin restarts.
import { join } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { scriptCommand } from "../../cluster/scripts";
import { hostVolume, nodeDaemonSet } from "../core/kube/objects";
import type { Agent } from "../core/plan/agent";
import { imageOf, places } from "./names";
import { readiness } from "./pods";

const place = places.ovs;

/** Upstream uses /etc/openvswitch and /run/openvswitch, which may be other software's. */
const dataDir = "/var/contiv";

export const ovsRun = {
  volume: hostVolume("ovs-run", "/run/contiv/openvswitch", "DirectoryOrCreate"),
  mount: { name: "ovs-run", mountPath: "/var/run/openvswitch" },
} as const;

/** Each daemon creates its control socket when it starts. */
export const ovsSockets = {
  database: `${ovsRun.mount.mountPath}/database.ctl`,
  switch: `${ovsRun.mount.mountPath}/switch.ctl`,
};

function daemon(name: string, role: "database" | "switch", file: string, version: string): V1Container {
  return {
    name,
    image: imageOf("netplugin", version),
    command: scriptCommand(join(__dirname, "start-ovs.sh"), [role, ovsRun.mount.mountPath, file]),
    ...readiness({ exec: { command: ["ovs-appctl", "--timeout=4", `--target=${ovsSockets[role]}`, "version"] } }),
    resources: { requests: { cpu: "50m", memory: "32Mi" } },
    volumeMounts: [ovsRun.mount],
  };
}

export function ovsAgent(version: string): Agent {
  const containers = [
    {
      ...daemon("contiv-ovs-vswitchd", "switch", "/dev/termination-log", version),
      securityContext: { privileged: true },
    },
    {
      ...daemon("contiv-ovsdb-server", "database", `${dataDir}/conf.db`, version),
      volumeMounts: [ovsRun.mount, { name: "data", mountPath: dataDir }],
    },
  ];
  const volumes = [ovsRun.volume, hostVolume("data", dataDir, "DirectoryOrCreate")];
  const pod = { automountServiceAccountToken: false, containers, volumes };
  return {
    name: place.name,
    section: "network",
    settings: { version },
    effects: () => ["a node's pods lose their network until its switch, and then netplugin, have restarted"],
    daemonSet: nodeDaemonSet(place, { "k8s-app": place.name }, pod),
    objects: {},
    hostArtifacts: { paths: [dataDir] },
  };
}
