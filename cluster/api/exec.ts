// A command in a container, over the API's WebSocket protocol. The first byte of each message names its stream.
import { PassThrough, type Readable } from "node:stream";
import type { V1Status } from "@kubernetes/client-node";
import type { Transport } from "./transport";

const protocol = "v4.channel.k8s.io";
const streams = { stdin: 0, stdout: 1, stderr: 2, status: 3 } as const;

export interface Process {
  /** Standard output and standard error together, until the connection closes. */
  readonly output: Readable;
  /** How the command ended, or `undefined` if the connection was lost first. */
  readonly status: Promise<V1Status | undefined>;
  write(input: string): void;
  close(): void;
}

export async function startProcess(
  transport: Transport,
  podPath: string,
  container: string,
  command: readonly string[],
): Promise<Process> {
  const query = new URLSearchParams({ container, stdin: "true", stdout: "true", stderr: "true" });
  for (const word of command) query.append("command", word);
  const output = new PassThrough();
  let statusJson = "";
  const socket = await transport.upgrade(`${podPath}/exec`, query, protocol, (connecting) => {
    connecting.on("close", () => output.end());
    connecting.on("message", (message: Buffer) => {
      if (message[0] === streams.status) statusJson += message.subarray(1).toString();
      else output.write(message.subarray(1));
    });
  });
  return {
    output,
    status: new Promise((resolve) => {
      output.on("finish", () => resolve(statusJson ? (JSON.parse(statusJson) as V1Status) : undefined));
    }),
    write: (input) => socket.send(Buffer.concat([Buffer.of(streams.stdin), Buffer.from(input)])),
    close: () => socket.terminate(),
  };
}
