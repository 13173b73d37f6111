import { defaultShape, up } from "./lifecycle";
import { checkout } from "./paths";
import { interact } from "./process";
import { say } from "./progress";
import { besideNodes, labEnvironment } from "./toolchain";
import { runningShape } from "./topology";

const commands = [
  ["pulumi", "up", "--stack", "dev", "--yes"],
  ["kubectl", "get", "nodes"],
  ["kubectl", "get", "pods", "--all-namespaces", "--output", "wide"],
];

export async function demo(): Promise<number> {
  await up(runningShape() ?? defaultShape);
  for (const command of commands) {
    say(`\n$ ${command.join(" ")}`);
    const status = await interact(besideNodes(command), { cwd: checkout, env: labEnvironment });
    if (status !== 0) return status;
  }
  say(`
Packets have crossed between pods on different nodes. The lab is still up:
  npm run lab -- exec pulumi preview    shows that nothing is left to do
  npm run lab -- ssh w1 ip route        runs a command on a node
  npm run lab -- down                   removes it`);
  return 0;
}
