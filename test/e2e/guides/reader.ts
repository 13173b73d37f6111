// An operator who follows a guide from top to bottom, in one project.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type Document, isMap, parse, parseDocument } from "yaml";
import { readPage, tokensOf } from "../../../packaging/reference/markdown";
import { run } from "../../lab/process";
import { inLab, scratch } from "../harness";

/** The lab reaches no git server, so the checkout's own command stands in. `package.test.ts` installs from git. */
const fromGit = "npx git+URL_OF_THIS_REPOSITORY";

/** What a guide's section does beyond succeeding. */
interface Section {
  /** The exit code of each command that does not end with 0. */
  exits?: Record<string, number>;
  /** Gets all that the section's commands have printed. */
  check?: (output: string) => unknown;
}

function mergeInto(file: Document, path: string[], value: unknown) {
  const isFilledMap = value && typeof value === "object" && !Array.isArray(value);
  if (!isFilledMap || !isMap(file.getIn(path))) file.setIn(path, file.createNode(value));
  else for (const [key, each] of Object.entries(value)) mergeInto(file, [...path, key], each);
}

/** The lab reaches no registry, so a project made outside it fills npm's cache. Returns the variables for using that. */
async function offlineNpm() {
  const init = ["node", join(__dirname, "../../../bin/weft.cjs"), "init", "--plugin", "flannel"];
  await run(init, { cwd: scratch(), env: { npm_config_ignore_scripts: "true" } });
  const [cache, registry] = await Promise.all(
    ["cache", "registry"].map(async (key) => (await run(["npm", "config", "get", key])).trim()),
  );
  return { npm_config_cache: cache, npm_config_registry: registry, npm_config_offline: "true" };
}

let npm: ReturnType<typeof offlineNpm> | undefined;

const author = { NAME: "Test", EMAIL: "test@example.invalid" };
const git = Object.entries(author).flatMap(([key, it]) =>
  [`GIT_AUTHOR_${key}`, `GIT_COMMITTER_${key}`].map((name) => [name, it]),
);

export async function newReader() {
  const cwd = scratch();
  const env = { ...(await (npm ??= offlineNpm())), ...Object.fromEntries(git), PULUMI_SKIP_CONFIRMATIONS: "true" };

  async function type(command: string, exit = 0) {
    const { status, output } = await inLab(["bash", "-euo", "pipefail", "-c", command.replace(fromGit, "weft")], {
      cwd,
      env,
    });
    console.log(`$ ${command}\n${output}`);
    expect(status, `${command}\n${output}`).toBe(exit);
    return output;
  }

  function edit(changes: object) {
    const path = join(cwd, "Pulumi.prod.yaml");
    const file = parseDocument(readFileSync(path, "utf8"));
    mergeInto(file, [], changes);
    writeFileSync(path, file.toString());
  }

  /** Types every line of every `sh` block, and merges every `yaml` block into the stack file. */
  async function follow(guide: string, sections: Record<string, Section> = {}) {
    const parts = readPage(`docs/guides/${guide}.md`).split(/^(?=## )/m);
    const titleOf = (part: string) => /^#+ (?:\d\. )?(.*)/.exec(part)![1]!;
    expect(parts.map(titleOf)).toEqual(expect.arrayContaining(Object.keys(sections)));
    for (const part of parts) {
      const { exits = {}, check } = sections[titleOf(part)] ?? {};
      let output = "";
      for (const block of tokensOf(part).filter((token) => token.type === "code")) {
        if (block.lang === "yaml") edit(parse(block.text));
        if (block.lang === "sh") for (const line of block.text.split("\n")) output += await type(line, exits[line]);
      }
      await check?.(output);
    }
  }

  return { cwd, env, type, edit, follow };
}

export type Reader = Awaited<ReturnType<typeof newReader>>;
