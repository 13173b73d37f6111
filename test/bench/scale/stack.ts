// Stack `dev`, with the simulated nodes among its hosts.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parse } from "yaml";
import { checkout } from "../../lab/paths";
import { LabError, run } from "../../lab/process";
import { worker } from "../../lab/topology";
import { simulatedName } from "./copies";
import { peakBytes } from "./memory";

export interface Preview {
  seconds: number;
  bytes: number;
}

/** In the lab's own home. JSON is YAML too. */
export function jsonFile(name: string, content: object): string {
  writeFileSync(join(homedir(), name), JSON.stringify(content));
  return join(homedir(), name);
}

/** The hosts go by their names alone, because Pulumi cannot pass on a stack of 5,000 with their addresses. */
export function stackFile(numbers: readonly number[], sections: Record<string, object> = {}): string {
  const dev = parse(readFileSync(join(checkout, "Pulumi.dev.yaml"), "utf8"));
  const hosts = {
    ...dev.config["weft:hosts"],
    ...Object.fromEntries(numbers.map((each) => [simulatedName(each), {}])),
  };
  // The probe runs commands in its pods, and a simulated node runs no container.
  const rollout = { ...sections["weft:rollout"], ...(numbers.length > 0 && { gate: "readiness" }) };
  const config = { ...dev.config, "weft:hosts": hosts, ...sections, "weft:rollout": rollout };
  return jsonFile("scale.yaml", { ...dev, config });
}

const command = (verb: string, ...args: string[]) => [
  "pulumi",
  ...verb.split(" "),
  ...["--non-interactive", "--stack", "dev", ...args],
];

export const up = (file: string, env: NodeJS.ProcessEnv = {}) =>
  run(command("up --yes --skip-preview", "--config-file", file), { cwd: checkout, env });

/** Fails if the preview would change anything. */
export async function preview(file: string): Promise<Preview> {
  const [program = "", ...args] = command("preview --expect-no-changes", "--config-file", file);
  const start = performance.now();
  const child = spawn(program, args, { cwd: checkout });
  const ended = once(child, "close");
  const [bytes, ...output] = await Promise.all([peakBytes(child.pid!, ended), text(child.stdout), text(child.stderr)]);
  if (child.exitCode !== 0) throw new LabError(output.join(""));
  return { seconds: (performance.now() - start) / 1000, bytes };
}

export const exportState = async () => JSON.parse(await run(command("stack export"), { cwd: checkout }));

export const importState = (state: object) =>
  run(command("stack import", "--file", jsonFile("state.json", state)), { cwd: checkout });

/** The state as it would be had Weft joined these nodes too: each gets a copy of a real join, script and all. */
export function withJoinsOf(numbers: readonly number[], state: any): object {
  const model = worker(1).name;
  const resources = structuredClone<any[]>(state.deployment.resources);
  const index = resources.findIndex(({ urn }) => urn.endsWith(`::weft-join-${model}`));
  const real = resources[index];
  const copies = numbers.map(simulatedName).map((name) => ({
    ...real,
    urn: `${real.urn.slice(0, -model.length)}${name}`,
    id: `${real.id}-${name}`,
  }));
  for (const { dependencies } of resources) {
    if (dependencies?.includes(real.urn)) dependencies.push(...copies.map(({ urn }) => urn));
  }
  return { ...state, deployment: { ...state.deployment, resources: resources.toSpliced(index, 0, ...copies) } };
}
