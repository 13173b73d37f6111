// npm's `prepare` and `postpack`. An installed package has a build and no source, and is packed as it is.
const { execFileSync } = require("node:child_process");
const { existsSync, rmSync } = require("node:fs");
const { join } = require("node:path");

const root = join(__dirname, "..");
const node = (...args) => execFileSync(process.execPath, args, { cwd: root, stdio: ["ignore", 2, 2] });

function prepare() {
  const hasCompiler = () => existsSync(join(root, "node_modules/typescript"));
  if (!hasCompiler() && ["pack", "publish"].includes(process.env.npm_command)) node("test/install.cjs");
  // `npm ci --omit dev` is for running a checkout, which needs no build.
  if (hasCompiler()) node("--require", "./bin/strip-types.cjs", "packaging/build.ts");
}

if (existsSync(join(root, "packaging"))) {
  if (process.argv[2] === "prepare") prepare();
  else rmSync(join(root, "dist"), { recursive: true, force: true });
}
