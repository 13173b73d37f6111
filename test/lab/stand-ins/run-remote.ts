import { once } from "node:events";
import type { ClientChannel } from "ssh2";
import { connect, type Connection } from "./connect";
import type { CommandInputs, Transcript } from "./transcript";

export interface RemoteInputs extends CommandInputs {
  connection: Connection;
}

export async function runRemote(script: string, inputs: RemoteInputs, transcript: Transcript) {
  if (inputs.environment) throw new Error("The stand-in provider has no remote `environment`.");
  const client = await connect(inputs.connection);
  try {
    const channel = await new Promise<ClientChannel>((resolve, reject) => {
      client.exec(script, (error, opened) => (error ? reject(error) : resolve(opened)));
    });
    transcript.follow("stdout", channel);
    transcript.follow("stderr", channel.stderr);
    channel.end(inputs.stdin ?? "");
    const [[code]] = (await Promise.all([once(channel, "close"), once(channel.stderr, "end")])) as [[unknown], unknown];
    if (typeof code !== "number") throw transcript.failure("wait: remote command exited without exit status", script);
    if (code !== 0) throw transcript.failure(`Process exited with status ${code}`, script);
  } finally {
    client.end();
  }
}
