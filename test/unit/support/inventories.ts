// Importing inventories, with a cluster that the test describes.
import { expect } from "vitest";
import { parse, stringify } from "yaml";
import type { Draft } from "../../../cli/import/draft";
import { importStack } from "../../../cli/import/run";
import { readSource } from "../../../cli/import/source";
import { render } from "../../../cli/import/stack-file";
import { stackSchema } from "../../../components/cluster-network/settings";
import { Sandbox, source } from "./files";

export const sample = (name: string) => source(`test/unit/fixtures/inventories/${name}`);
export const untouched = () => Promise.reject(new Error("The cluster was read."));

/** Every stack that a test sees has been through its file and Weft's schema. */
export async function imported(path: string | undefined, live?: Draft) {
  const result = await importStack(
    path,
    live ? { context: "prod" } : {},
    live ? () => Promise.resolve(live) : untouched,
  );
  const { config } = parse(render(result.stack));
  const stack: any = Object.fromEntries(Object.entries(config).map(([key, value]) => [key.slice(5), value]));
  expect(stackSchema.safeParse(stack).error).toBeUndefined();
  const lines = result.notes.map(({ level, where = "", text }) => `${level} ${where.replace(/^\/\S*\//, "")}: ${text}`);
  const lost = lines.filter((line) => line.startsWith("lost"));
  return { stack, verdict: result.verdict, lost, notes: lines.join("\n"), all: JSON.stringify(result) };
}

/** Each host's groups and variables. */
export function readByWeft(path: string) {
  const read = readSource(path);
  if (read.kind === "plan") throw new Error("It was taken for a plan.");
  const layers = read.inventory.layers();
  return Object.fromEntries(
    [...read.inventory.hosts.values()].map((host) => {
      const entries = layers.get(host.name)!.flatMap((layer) => [...layer.values()]);
      const variables = Object.fromEntries(entries.reverse().map(({ key, value }) => [key, value]));
      return [host.name, { groups: [...read.inventory.groupsOf(host)].sort(), variables }];
    }),
  );
}

export const twoHosts = "[kube_control_plane]\ncp1 ip=10.0.0.11\n[etcd]\ncp1\n[kube_node]\nw1 ip=10.0.0.21\n";

export function kubespray(variables: object | string, hosts = twoHosts, live?: Draft) {
  const sandbox = new Sandbox();
  sandbox.write("group_vars/all.yml", typeof variables === "string" ? variables : stringify(variables));
  return imported(sandbox.write("hosts", hosts), live);
}
