// Credentials and addresses among the settings: which ones a program may give as Outputs, and reading one from a file.
// All other settings decide what is planned, and are plain values.
import { randomUUID, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Input } from "@pulumi/pulumi";
import { expandHome } from "../../../cluster/api/kubeconfig";

/** What a program may pass for a credential. The schema sees only its value. */
export type Credential = Input<string>;

/** Stands for a credential that a preview does not know. It passes every check, and never reaches a run. */
export const unknownCredential = `unknown-${randomUUID()}`;

export function isUnknown(value: string | undefined): boolean {
  return value?.startsWith(unknownCredential) ?? false;
}

export function withoutStandIns(text: string): string {
  return text.replace(new RegExp(`${unknownCredential}(-\\d+)?`, "g"), "[unknown]");
}

interface CredentialKind {
  /** What cannot be checked while the credential is unknown. */
  readonly check: string;
  /** A path in its place would make other resources, so an Output must hold the text. */
  readonly isPem?: boolean;
  /** What a preview plans with while the value is unknown. Default: `unknownCredential`. */
  readonly standIn?: () => string | undefined;
}

const login = { check: "the SSH login" };
let unknownAddresses = 0;
/** No two hosts may have the same address. */
const address = {
  check: "the host's address and host key",
  standIn: () => `${unknownCredential}-${++unknownAddresses}`,
};
const nodeIp = { check: "the Node's address", standIn: () => undefined };
const etcdCa = { check: "etcd's CA, and whether the nodes' certificates are from it", isPem: true };
const proxyPair = { check: "the proxy's certificate and key" };

/** Credentials by the last two keys of their paths, since a host has an `ssh` and a `join` of its own. */
const kinds: Readonly<Record<string, CredentialKind>> = {
  "cluster.kubeconfig": {
    check: "the cluster's identity, owner, version, ranges, nodes and other networks, and how the settings fit them",
  },
  "ssh.user": login,
  "ssh.hostKey": address,
  "ssh.privateKey": login,
  "ssh.passphrase": login,
  "ssh.password": login,
  "ssh.sudoPassword": login,
  "bastion.address": address,
  "bastion.hostKey": address,
  "bastion.user": login,
  "bastion.privateKey": login,
  "bastion.passphrase": login,
  "bastion.password": login,
  "join.token": { check: "that the cluster has the join token" },
  "etcd.caCert": etcdCa,
  "etcd.caKey": etcdCa,
  "proxy.certificate": proxyPair,
  "proxy.privateKey": proxyPair,
};

const userCheck = { check: "that your own checks are well-formed" };

function credentialOfCheck([key, ...below]: readonly PropertyKey[]): CredentialKind | undefined {
  if (below.length > 0) return below.length === 1 && (key === "headers" || key === "env") ? userCheck : undefined;
  if (key === "caCert") return { ...userCheck, isPem: true };
  return ["url", "server", "command", "user", "password", "token"].includes(String(key)) ? userCheck : undefined;
}

export function credentialAt(path: readonly PropertyKey[]): CredentialKind | undefined {
  // A single check may stand in place of the list.
  if (path[0] === "rollout" && path[1] === "checks") {
    return credentialOfCheck(path.slice(typeof path[2] === "number" ? 3 : 2));
  }
  if (path[0] === "hosts" && path.length === 3 && path[2] === "address") return address;
  if (path[0] === "hosts" && path.length === 3 && path[2] === "nodeIp") return nodeIp;
  return path.length < 2 ? undefined : kinds[path.slice(-2).join(".")];
}

/** A file on the user's machine that a setting names. */
export function readIfPossible(path: string): string | undefined {
  try {
    return legacyHookDecode(readFileSync(expandHome(path)));
  } catch {
    return undefined;
  }
}

export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}

/** The certificates of a PEM text, without any key that it holds too. Throws if there is none. */
export function certificatesOnly(pem: string): string {
  return [new X509Certificate(pem), ...certificatesIn(pem).slice(1)].join("");
}
