import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import sshpk from "sshpk";

/** A new self-signed certificate and its key. */
export function selfSigned(subject: string, ...extensions: string[]) {
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"];
  const added = extensions.flatMap((extension) => ["-addext", extension]);
  const both = execFileSync("openssl", ["req", "-x509", ...key, "-subj", subject, ...added], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const start = both.indexOf("-----BEGIN CERTIFICATE");
  return { key: both.slice(0, start), cert: both.slice(start) };
}

export function newKey(passphrase?: string) {
  const { privateKey } = generateKeyPairSync("ed25519");
  const key = sshpk.parsePrivateKey(privateKey.export({ type: "pkcs8", format: "pem" }), "pem");
  return key.toString("openssh", passphrase === undefined ? undefined : { passphrase });
}
