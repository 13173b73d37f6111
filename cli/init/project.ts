// The files of a user's project.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { stringify } from "yaml";
import { name as packageName, peerDependencies } from "#package";
import type { Json } from "../../cluster/json";
import { render } from "../import/stack-file";

export const packageRoot = dirname(createRequire(__filename).resolve("#package"));

const pipelines = {
  github: { example: "github-actions.yml", file: ".github/workflows/weft.yml" },
  gitlab: { example: "gitlab-ci.yml", file: ".gitlab-ci.yml" },
} as const;

export interface Project {
  readonly folder: string;
  readonly stack: string;
  readonly pipeline?: keyof typeof pipelines | undefined;
}

const program = `const { ClusterNetwork, readStackConfig } = require("${packageName}");

// The settings are the \`weft:\` keys of Pulumi.STACK.yaml.
const { network, kubeProxy, ranges, capacity, rollouts } = new ClusterNetwork("weft", readStackConfig());

module.exports = { network, kubeProxy, ranges, capacity, rollouts };
`;

/** A name that both Pulumi and npm take. */
function nameAfter(folder: string): string {
  const words = basename(folder)
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? ["network"];
  return words.join("-").slice(0, 100);
}

function pipelineFiles({ pipeline, stack }: Project): Record<string, string> {
  if (!pipeline) return {};
  const { example, file } = pipelines[pipeline];
  const text = readFileSync(join(packageRoot, "examples/pipelines", example), "utf8")
    .replace(/^# Copy this to \S+ /, `# node_modules/${packageName}/`)
    .replace("STACK: prod", `STACK: ${JSON.stringify(stack)}`)
    .replace("weft-prod-", `weft-${stack}-`);
  return { [file]: text };
}

/**
 * By their paths in the project.
 * @param dependency Where npm finds Weft.
 */
export function filesOf(project: Project, stack: Json, dependency: string): Record<string, string> {
  const name = nameAfter(project.folder);
  const manifest = {
    name,
    private: true,
    scripts: { weft: "weft" },
    dependencies: { ...peerDependencies, [packageName]: dependency },
  };
  const modeline = `# yaml-language-server: $schema=node_modules/${packageName}/stack.schema.json`;
  return {
    "Pulumi.yaml": stringify({ name, runtime: { name: "nodejs", options: { typescript: false } } }),
    [`Pulumi.${project.stack}.yaml`]: `${modeline}\n${render(stack)}`,
    "index.js": program,
    "package.json": `${JSON.stringify(manifest, null, 2)}\n`,
    ...pipelineFiles(project),
  };
}
