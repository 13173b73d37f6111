import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";

/** What Node prints when, as in Pulumi's SDK, a promise is awaited only after it has failed. */
function warningsAfter(error: string) {
  const script = `
    const { runError } = require("./components/core/resources/engine.ts");
    process.on("unhandledRejection", () => setImmediate(() => failed.catch(() => console.log("awaited"))));
    const failed = Promise.reject(${error});`;
  const { stdout, stderr } = spawnSync(process.execPath, ["--require", "tsx/cjs", "--eval", script], {
    cwd: join(__dirname, "../../../../.."),
    encoding: "utf8",
  });
  expect(stdout).toBe("awaited\n");
  return stderr;
}

test("Node adds no warning to a refusal", () => {
  expect(warningsAfter("new Error()")).toContain("PromiseRejectionHandledWarning");
  expect(warningsAfter("runError('refused')")).toBe("");
});
