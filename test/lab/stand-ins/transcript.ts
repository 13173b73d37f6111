import type { Readable } from "node:stream";

export interface CommandInputs {
  create?: string;
  update?: string;
  delete?: string;
  stdin?: string;
  environment?: Record<string, string>;
  logging?: "stdout" | "stderr" | "stdoutAndStderr" | "none";
}

/** What a running command has printed, kept and relayed as the official provider does it. */
export class Transcript {
  private readonly text = { stdout: "", stderr: "" };
  private both = "";

  constructor(
    private readonly logging: CommandInputs["logging"],
    private readonly showStatus: (line: string) => void,
  ) {}

  follow(name: "stdout" | "stderr", stream: Readable) {
    const shown = [undefined, "stdoutAndStderr", name].includes(this.logging);
    let unfinished = "";
    stream.setEncoding("utf8").on("data", (chunk: string) => {
      this.text[name] += chunk;
      this.both += chunk;
      const lines = (unfinished + chunk).split("\n");
      unfinished = lines.pop() ?? "";
      if (shown) lines.forEach((line) => this.showStatus(line));
    });
  }

  /** A failure quotes the script and all output, whatever `logging` says. */
  failure(reason: string, script: string): Error {
    return new Error(`${reason}: running ${JSON.stringify(script)}:\n${this.both}`);
  }

  get outputs() {
    return { stdout: this.text.stdout.replace(/\n$/, ""), stderr: this.text.stderr.replace(/\n$/, "") };
  }
}
