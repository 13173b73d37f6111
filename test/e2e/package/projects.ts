// Pulumi projects of a user's, outside the checkout, with the package installed.
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { stringify } from "yaml";
import { dependencies, devDependencies } from "../../../package.json";
import { checkout } from "../../lab/paths";
import { run } from "../../lab/process";

export function write(folder: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content), { mode: 0o755 });
  }
}

/** The manual's program in this language. */
function documented(language: string) {
  const page = readFileSync(join(checkout, "docs/reference/library.md"), "utf8");
  return page.split(`\`\`\`${language}\n`)[1]!.split("```")[0]!;
}

/** The checkout's files as they are now, committed in a repository of their own. */
export async function repositoryAt(cwd: string) {
  const listed = await run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: checkout });
  for (const file of listed.split("\0").filter((each) => each && existsSync(join(checkout, each)))) {
    cpSync(join(checkout, file), join(cwd, file));
  }
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "--all"], [...author, "commit", "--message", "Weft"]]) {
    await run(["git", ...args], { cwd });
  }
  symlinkSync(join(checkout, "node_modules"), join(cwd, "node_modules"));
}

async function install(cwd: string, weft: string, others: Record<string, string>) {
  // The providers' install scripts ask `pulumi` to download their plugins, which the lab has.
  write(cwd, {
    ".no-downloads/pulumi": "#!/bin/sh\n",
    "package.json": { dependencies: { "@pulumi/pulumi": devDependencies["@pulumi/pulumi"], ...others } },
  });
  const env = { PATH: [join(cwd, ".no-downloads"), process.env.PATH].join(delimiter) };
  await run(["npm", "install", "--no-audit", "--prefer-offline", weft], { cwd, env });
}

/** In TypeScript, with the options of `pulumi new typescript`. */
export async function fromTarball(cwd: string, repository: string) {
  write(cwd, {
    "Pulumi.yaml": stringify({ name: "whole", runtime: "nodejs" }),
    "index.ts": documented("ts"),
    "tsconfig.json": {
      compilerOptions: { strict: true, target: "es2020", module: "commonjs", moduleResolution: "node" },
      files: ["index.ts"],
    },
  });
  const pack = ["npm", "pack", "--silent", "--pack-destination", cwd];
  const tarball = (await run(pack, { cwd: repository })).trim();
  const { typescript, "@types/node": nodeTypes } = devDependencies;
  await install(cwd, `./${tarball}`, { typescript, "@types/node": nodeTypes });
}

/** In JavaScript, with the program in a folder of its own. */
export async function fromGit(cwd: string, repository: string) {
  write(cwd, {
    "Pulumi.yaml": stringify({
      name: "part",
      main: "infra/",
      runtime: { name: "nodejs", options: { typescript: false } },
    }),
    "infra/index.js": documented("js"),
  });
  await install(cwd, `git+file://${repository}`, { "@pulumi/command": dependencies["@pulumi/command"] });
}
