// Chooses between the provider's own SSH client and OpenSSH, by a trial login.
import { agentFor } from "./key-agent";
import type { Hop } from "./logins";
import { runWithOpenSsh } from "./ssh-command";
import { type Outcome, type SshHop, tryLogin } from "./trial-login";

/** Field by field, because the provider prints a connection that has a field too many. */
export function directly(hop: Hop): SshHop {
  const { host, port, user, password, hostKey } = hop;
  return { host, port, user, password, hostKey, agentSocketPath: agentFor(hop) };
}

async function tryOpenSsh(hop: Hop, limitMs: number): Promise<Outcome> {
  const signal = AbortSignal.timeout(limitMs);
  const { status } = await runWithOpenSsh(hop, { command: "true", stdin: Buffer.alloc(0), signal });
  return status === 0 ? "answers" : signal.aborted ? "silent" : "fails";
}

/**
 * The config does not show all that only OpenSSH can do, such as a cipher, or a host certificate beside an outdated key.
 * So OpenSSH gets a try after the other has failed. If that fails too, the provider has its own, and says what is wrong.
 */
export async function chooseRoute(hop: Hop, limitMs: number): Promise<{ outcome: Outcome; needsOpenSsh: boolean }> {
  if (hop.needsOpenSsh) return { outcome: await tryOpenSsh(hop, limitMs), needsOpenSsh: true };
  const outcome = await tryLogin(directly(hop), hop.bastion && directly(hop.bastion), limitMs);
  const needsOpenSsh =
    outcome === "fails" && hop.openSsh !== undefined && (await tryOpenSsh(hop, limitMs)) === "answers";
  return { outcome: needsOpenSsh ? "answers" : outcome, needsOpenSsh };
}
