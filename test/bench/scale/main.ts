// `npm run bench:scale`. docs/reference/performance.md#scale has the method.
import { join } from "node:path";
import { Command, Option } from "commander";
import { kwok } from "../../lab/build/go";
import { defaultShape, down, up } from "../../lab/lifecycle";
import { checkout } from "../../lab/paths";
import { interact, runMain } from "../../lab/process";
import { besideNodes, labEnvironment } from "../../lab/toolchain";

const parts = ["previews", "rollouts"];

const { only } = new Command("npm run bench:scale --")
  .description("Measures Weft with up to 5,000 simulated nodes on the lab's API server. It replaces a lab that is up.")
  .addOption(new Option("--only <parts...>", "what is measured").choices(parts).default(parts))
  .parse()
  .opts<{ only: string[] }>();

runMain(async () => {
  await kwok.ensure();
  try {
    await down();
    await up({ ...defaultShape, large: true }, "");
    const measure = [process.execPath, "--require", "tsx/cjs", join(__dirname, "measure.ts"), ...only];
    return await interact(besideNodes(measure), { cwd: checkout, env: labEnvironment });
  } finally {
    await down();
  }
});
