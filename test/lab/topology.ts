import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { state } from "./paths";

export interface Shape {
  workers: number;
  dualStack: boolean;
  kubeProxy: boolean;
  ca: "ecdsa" | "rsa";
}

export interface LabNode {
  name: string;
  address: string;
  address6: string;
  namespace: string;
}

export const maxWorkers = 200;
export const namespacePrefix = "weft-lab-";

function at(name: string, host: number): LabNode {
  return { name, address: `10.99.0.${host}`, address6: `fd00:99::${host}`, namespace: namespacePrefix + name };
}

/** The namespace that holds the bridge. `lab exec` runs there. */
export const gateway = at("switch", 1);
export const controlPlane = at("cp1", 11);
export const worker = (number: number) => at(`w${number}`, 20 + number);

export const nodesOf = ({ workers }: Shape) => [
  controlPlane,
  ...Array.from({ length: workers }, (_, i) => worker(i + 1)),
];

/** Written when `up` has finished, so its absence marks a lab that was interrupted on the way. */
export const shapeFile = join(state, "shape.json");

export function runningShape(): Shape | undefined {
  // The file outlives a reboot of the machine; the namespace does not.
  const running = existsSync(shapeFile) && existsSync(`/run/netns/${gateway.namespace}`);
  return running ? (JSON.parse(readFileSync(shapeFile, "utf8")) as Shape) : undefined;
}
