const { existsSync } = require("node:fs");
const { join } = require("node:path");

require("./node-version.cjs");

/** Runs an entry point. A checkout runs its source, whatever build lies in it. The package has only the build. */
module.exports = function run(entry) {
  const source = join(__dirname, "..", `${entry}.ts`);
  const built = join(__dirname, "../dist", `${entry}.js`);
  if (existsSync(source)) {
    require("./strip-types.cjs");
    require(source);
  } else if (existsSync(built)) {
    require(built);
  } else {
    console.error(
      "pulumi-weft was packed without its build, because npm ran no scripts.\n" +
        "In a checkout run `npm pack --ignore-scripts=false`, and install that file.",
    );
    process.exitCode = 2;
  }
};
