// From a login to the connection that the provider is given.
import type { types } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { runError } from "./engine";
import { serveKey } from "../ssh/key-agent";
import type { Hop, Login } from "../ssh/logins";
import { openKey } from "../ssh/private-key";
import { tryLogin, type SshHop } from "../ssh/trial-login";

/** The provider retries a wrong host key as it does a refused port, ten times unless told. */
const dialRetries = 3;
/** sshd drops some connections when more than ten arrive together, as they do at a bastion. */
const bastionDialRetries = 6;
const fewAtATime = pLimit(8);
const trialSeconds = 60;

/** The socket of each private key's SSH agent. */
const agents = new Map<string, string>();

function agentFor({ privateKey, privateKeyPassword }: Hop): string | undefined {
  if (privateKey === undefined || pulumi.runtime.isDryRun()) return undefined;
  const socket = agents.get(privateKey) ?? serveKey(openKey(privateKey, privateKeyPassword));
  agents.set(privateKey, socket);
  return socket;
}

/** Field by field, because the provider prints a connection that has a field too many. */
function hopTo(hop: Hop): SshHop {
  const { host, port, user, password, hostKey } = hop;
  return { host, port, user, password, hostKey, agentSocketPath: agentFor(hop) };
}

export function connectionTo(login: Login): types.input.remote.ConnectionArgs {
  const proxy = login.bastion && { ...hopTo(login.bastion), dialErrorLimit: bastionDialRetries };
  // Behind a bastion the provider would retry on a tunnel that is closed, and report that in place of the real reason.
  return { ...hopTo(login), dialErrorLimit: proxy ? 0 : dialRetries, proxy };
}

/** @param afterword What an error ends with. */
export async function requireAnswer(login: Login, afterword: string | undefined): Promise<void> {
  const { host, port, bastion } = login;
  const outcome = await fewAtATime(() => tryLogin(hopTo(login), bastion && hopTo(bastion), trialSeconds * 1000));
  // The provider's own error will follow, and cannot include the afterword.
  if (outcome === "fails" && afterword) void pulumi.log.warn(afterword);
  if (outcome !== "silent") return;
  const lines = [
    `SSH to ${host}, port ${port}${bastion ? `, through ${bastion.host},` : ""} has not got as far as a command in ${trialSeconds} s.`,
    "See whether `ssh` gets there from this machine, and run `pulumi up` again. A machine that is gone needs `state: dead`.",
  ];
  throw runError([...lines, ...(afterword ? [afterword] : [])].join("\n"));
}
