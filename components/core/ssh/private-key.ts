import { createRequire } from "node:module";
import type * as sshpk from "sshpk";
import { readIfPossible, unknownCredential } from "../config/credentials";
import type { Problem } from "../config/diagnostics";

export interface PrivateKey {
  readonly privateKey: string;
  readonly privateKeyPassword?: string | undefined;
}

/** Opening a key with a passphrase is slow by design, and every host asks for the same one. */
const opened = new Map<string, sshpk.PrivateKey>();

/** Throws if the key or its passphrase is wrong. */
export function openKey(text: string, passphrase: string | undefined): sshpk.PrivateKey {
  const { parsePrivateKey } = createRequire(__filename)("sshpk") as typeof sshpk;
  const id = JSON.stringify([text, passphrase]);
  const key = opened.get(id) ?? parsePrivateKey(text, "auto", { passphrase });
  opened.set(id, key);
  return key;
}

/** @param given A path, or the key itself. */
export function readPrivateKey(given: string, passphrase: string | undefined): PrivateKey | Omit<Problem, "path"> {
  if (given === unknownCredential) return { privateKey: given, privateKeyPassword: passphrase };
  const key = given.includes("PRIVATE KEY") ? given : readIfPossible(given);
  // Text that is neither a whole key nor plainly a path may still be most of a key.
  const value = /^[~./][^\n]{0,200}$/.test(given) ? given : undefined;
  if (key === undefined) {
    return {
      value,
      reason: "That file cannot be read.",
      remedy: "Give a private key's path, or its text as a secret.",
      lacking: "SSH key",
    };
  }
  if (!key.includes("PRIVATE KEY")) {
    return { value, reason: "That is not a private key.", remedy: "Give the file without .pub." };
  }
  const privateKey = `${key.replaceAll("\r", "").trim()}\n`;
  try {
    if (passphrase !== unknownCredential) openKey(privateKey, passphrase);
    return { privateKey, privateKeyPassword: passphrase };
  } catch (error) {
    const orAgent = "or add the key to an SSH agent and leave this setting out.";
    if ((error as Error).name === "KeyEncryptedError") {
      return {
        value,
        reason: "The key has a passphrase.",
        remedy: `Set \`passphrase\` beside it as a secret, ${orAgent}`,
      };
    }
    const reason = `The key is damaged or of a kind that Weft cannot read${passphrase === undefined ? "" : ", or the passphrase is wrong"}.`;
    return { value, reason, remedy: `Give an Ed25519, ECDSA or RSA key, ${orAgent}` };
  }
}
