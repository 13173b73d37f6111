// Loads the ssh2 library, and runs an SSH agent inside the program. The provider gets the agent's socket in place of a
// key, so no key reaches Pulumi's state.
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type * as library from "ssh2";
import type { AlgorithmHashType, PrivateKey } from "sshpk";

/** Most runs connect to nothing, and should not wait for the library to load. */
export function ssh2(): typeof library {
  return createRequire(__filename)("ssh2") as typeof library;
}

const folders: string[] = [];
process.once("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** An SSH signature is the name of its algorithm and then its bytes, each after four that give its length. */
function bareSignature(key: PrivateKey, data: Buffer, rsaHash: AlgorithmHashType): Buffer {
  const signer = key.createSign(key.type === "rsa" ? rsaHash : key.defaultHashAlgorithm());
  signer.update(data);
  const signature = signer.sign().toBuffer("ssh");
  return signature.subarray(4 + signature.readUInt32BE() + 4);
}

/** Serves one key until the program ends, to its own user alone. Returns the path of the socket. */
export function serveKey(key: PrivateKey): string {
  const { AgentProtocol, utils } = ssh2();
  const folder = mkdtempSync(join(tmpdir(), "weft-"));
  const path = join(folder, "agent");
  const identity = utils.parseKey(key.toPublic().toString("ssh")) as library.ParsedKey;
  const server = createServer((socket) => {
    const protocol = new AgentProtocol(false);
    protocol.on("identities", (request) => protocol.getIdentitiesReply(request, [identity]));
    protocol.on("sign", (request, _publicKey, data, { hash = "sha1" }) =>
      protocol.signReply(request, bareSignature(key, data, hash)),
    );
    for (const stream of [socket, protocol]) stream.on("error", () => socket.destroy());
    socket.unref().pipe(protocol).pipe(socket);
  });
  server.listen(path).unref();
  folders.push(folder);
  return path;
}
