import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

export const fixture = (name: string) => readFileSync(join(__dirname, "../fixtures", name), "utf8");
export const source = (path: string) => join(__dirname, "../../..", path);

/** A folder that lasts for the current test, with programs of its own first on the PATH. */
export class Sandbox {
  readonly root = mkdtempSync(join(tmpdir(), "weft-test-"));

  constructor() {
    onTestFinished(() => rmSync(this.root, { recursive: true }));
  }

  path(name: string) {
    return join(this.root, name);
  }

  write(name: string, content = "", mode = 0o644) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content, { mode });
    return this.path(name);
  }

  read(name: string) {
    return readFileSync(this.path(name), "utf8");
  }

  program(name: string, body: string) {
    return this.write(`bin/${name}`, `#!/bin/sh\n${body}\n`, 0o755);
  }

  run([command, ...args]: string[], input = "") {
    const env = { ...process.env, PATH: `${this.path("bin")}:${process.env.PATH}`, TMPDIR: this.root };
    return spawnSync(command!, args, { cwd: this.root, env, input, encoding: "utf8" });
  }
}

/** What the kubelet makes of a container's command when no variable is set. */
export const asKubeletRunsIt = (command: string[] | undefined) => command!.map((word) => word.replaceAll("$$", "$"));
