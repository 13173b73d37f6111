import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { imageNames } from "../lab/build/images";
import { checkout } from "../lab/paths";
import { attempt, LabError } from "../lab/process";
import { say } from "../lab/progress";
import { besideNodes, labEnvironment } from "../lab/toolchain";
import {
  demand,
  demandJoined,
  demandReplaced,
  ignoredCheck,
  inLab,
  jsonFile,
  proxyPods,
  settle,
  workers,
} from "./cluster";
import type { Entrant } from "./contender";

/** Stack `dev` with these sections. Every gate is on, and nodes change one at a time. */
function stackFile(sections: object) {
  const dev = parse(readFileSync(join(checkout, "Pulumi.dev.yaml"), "utf8"));
  const config = {
    ...dev.config,
    "weft:join": { ignorePreflightErrors: [ignoredCheck] },
    "weft:rollout": { maxUnavailable: 1 },
    ...sections,
  };
  return jsonFile("bench.yaml", { ...dev, config });
}

/** As many side by side as Ansible has forks. The default is four for each processor. */
const parallel = "20";

function pulumi(verb: string[], sections: object) {
  return ["pulumi", ...verb, "--parallel", parallel, "--stack", "dev", "--config-file", stackFile(sections)];
}

/** Runs `pulumi up`, and returns its output. */
export type Deploy = (sections: object, status?: "succeeds" | "fails") => Promise<string>;

/** @param timeline Prints Pulumi's lines as they come, each after the seconds since the start. */
export function deployer(timeline: boolean): Deploy {
  return async (sections, status = "succeeds") => {
    const command = pulumi(["up", "--yes", "--skip-preview"], sections);
    const start = Date.now();
    const onOutput = (text: string) =>
      timeline && say(text.trimEnd().replace(/^/gm, `${((Date.now() - start) / 1000).toFixed(2).padStart(6)} `));
    const result = await attempt(besideNodes(command), { cwd: checkout, env: labEnvironment, onOutput });
    if ((result.status === 0) !== (status === "succeeds")) throw new LabError(result.output);
    return result.output;
  };
}

const withTenWorkers = (kubeProxy: object) => ({
  "weft:hosts": Object.fromEntries(workers.map(({ name, address }) => [name, { address }])),
  "weft:kubeProxy": kubeProxy,
});

export function weft(deploy: Deploy): Entrant {
  const up: Deploy = (kubeProxy, status) => deploy(withTenWorkers(kubeProxy), status);

  return async (time) => {
    // It changes nothing, and fills the cache of stripped sources that any earlier run would have left.
    await inLab(pulumi(["preview"], withTenWorkers({})));
    await time("join", () => up({}));
    await demandJoined();

    await settle();
    const idle = await time("idle", () => up({}));
    demand(!/\d+ (created|updated|replaced|deleted)/.test(idle), "the run changed something");

    const changed = { extraArgs: { v: 1 } };
    const before = await proxyPods();
    await time("replace", () => up(changed));
    await demandReplaced(before);

    await settle();
    const output = await time("restore", () => up({ ...changed, image: imageNames.brokenKubeProxy }, "fails"));
    demand(/Restored the earlier kube-proxy on \w+: traffic flows/.test(output), `nothing was restored:\n${output}`);
  };
}
