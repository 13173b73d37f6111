// Calico's images, and the commands that start its programs. From 3.33 all but calico-node's are in one image, whose one
// program has a subcommand for each.
import type { V1Container, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { isAtLeast } from "./versions";

export type Part = "node" | "cni" | "kube-controllers" | "typha";

export const combinedImage = "calico";
/** From 3.33 it has the reference CNI plugins, which the installer's image had before. */
export const pluginsImage = "third-party-cni-plugins";

export function isCombined(version: string): boolean {
  return isAtLeast(version, 33);
}

export function upstreamImage(name: string, version: string): string {
  return `quay.io/calico/${name}:${version}`;
}

export function imageOf(part: Part, version: string): string {
  return upstreamImage(part !== "node" && isCombined(version) ? combinedImage : part, version);
}

const program = "/usr/bin/calico";
const component = (...words: string[]): string[] => [program, "component", ...words];

export const controllersHealthPort = 9440;

/** The commands from 3.33. */
export const combined = {
  install: component("cni", "install"),
  upgradeIpam: ["/usr/bin/calico-ipam", "-upgrade"],
  // kube-controllers cannot write its status file in this image, so its probes need the health server.
  controllers: component("kube-controllers", `--health-port=${controllersHealthPort}`),
  controllersCheck: (type: "readiness" | "liveness"): string[] => [
    program,
    "health",
    `--port=${controllersHealthPort}`,
    `--type=${type}`,
  ],
  typha: component("typha"),
  node: (...words: string[]): string[] => component("node", ...words),
};

/** The combined image runs as another user, who cannot write the node's CNI folders. */
export const asRoot = { runAsUser: 0, runAsGroup: 0 };

interface Staging {
  /** Runs before the installer. */
  readonly container: V1Container;
  readonly volume: V1Volume;
  /** For the installer, which copies to the node whatever it finds there. */
  readonly mount: V1VolumeMount;
}

/** What hands the reference CNI plugins to the installer. The names are those of upstream's manifests. */
export function pluginStaging(image: string): Staging {
  const name = "cni-plugins-stage";
  return {
    container: { name: "cni-plugins", image, securityContext: asRoot, volumeMounts: [{ name, mountPath: "/stage" }] },
    volume: { name, emptyDir: {} },
    mount: { name, mountPath: "/opt/cni/bin" },
  };
}
