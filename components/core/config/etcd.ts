import { createPrivateKey, X509Certificate } from "node:crypto";
import { z } from "zod";
import { endpointAt, writtenEndpoint } from "../../../cluster/endpoint";
import type { EtcdFiles } from "../../../cluster/state/etcd";
import { type Credential, unknownCredential } from "./credentials";
import { complain, section } from "./section";
import { absolutePath, hostOrAddress, integer, Invalid, list, matching, occasion, port, setting, text } from "./values";

function endpoint(value: unknown): string {
  const { scheme = "https", host, port: number = 2379 } = writtenEndpoint(text(value));
  if (!host) throw new Invalid("That is not an endpoint.", "Write it like https://10.0.0.11:2379.");
  return `${scheme}://${endpointAt(hostOrAddress(host), port(number))}`;
}

function isPem(value: string): boolean {
  return value === unknownCredential || value.includes("-----BEGIN");
}

/** A path on a host, or PEM text in the one form that the tls provider can compare. */
function pathOrPem(normalise: (pem: string) => string, what: string): (value: unknown) => string {
  return (value) => {
    if (value === unknownCredential) return unknownCredential;
    if (!isPem(text(value))) return absolutePath(value);
    try {
      return normalise(text(value));
    } catch {
      throw new Invalid(`That is not ${what}.`, "Give the whole PEM text, with its line breaks.");
    }
  };
}

const certificate = pathOrPem((pem) => new X509Certificate(pem).toString(), "a certificate");
const privateKey = pathOrPem(
  (pem) => createPrivateKey(pem).export({ type: "pkcs8", format: "pem" }).toString(),
  "a private key without a passphrase",
);

function nodePath(value: unknown): string {
  const path = absolutePath(value);
  if (/^(\/[^/{}]+)+\/([^/{}]|\{node\})+$/.test(path)) return path;
  throw new Invalid("That is not a file in a folder of its own.", "Write it like /etc/ssl/etcd/ssl/node-{node}.pem.");
}

const given = section({
  /** The client URLs of etcd's members. With `http://` no certificates are used. */
  endpoints: setting<string[], string | readonly string[]>(list(endpoint)),
  /** Under which Flannel, alone or in Canal, keeps its keys. Default: `/coreos.com/network`. */
  prefix: setting((value) =>
    matching(/^(\/[\w.-]+)+\/?$/, "a prefix", "/coreos.com/network")(value).replace(/\/$/, ""),
  ).optional(),
  /** etcd's CA: a path, or its text. Default: kubeadm's, `/etc/kubernetes/pki/etcd/ca.crt`. */
  caCert: setting<string, Credential>(certificate).optional(),
  /**
   * The CA's key, given as `caCert` is: a path on an etcd or control-plane host, or its text as a secret.
   * Default: kubeadm's, `/etc/kubernetes/pki/etcd/ca.key`.
   */
  caKey: setting<string, Credential>(privateKey).optional(),
  /**
   * A certificate that is already on each node, in place of one from Weft. `{node}` in the file's name stands for the
   * Node's.
   */
  clientCert: setting(nodePath).optional(),
  /** The key of `clientCert`, named in the same way. */
  clientKey: setting(nodePath).optional(),
  /** How long a certificate from Weft lasts. Default: `365`. */
  validDays: setting(integer(1, 3650)).default(365),
  /** How long before the first one expires all are renewed. Default: a tenth of `validDays`. */
  renewDays: setting(integer(0, 3650)).optional(),
  /** A new value renews them all now. */
  reissue: setting<string, string | number>(occasion).optional(),
});

/** etcd's CA. With the source `host`, `caCert` and `caKey` are paths on a host; with `config` they are PEM text. */
export interface Authority {
  readonly source: "host" | "config";
  readonly caCert: string;
  readonly caKey: string;
  readonly validDays: number;
  readonly renewDays: number;
  readonly reissue?: string | undefined;
}

export interface EtcdSettings {
  readonly endpoints: readonly string[];
  readonly prefix?: string | undefined;
  /** Unset for an etcd without TLS. */
  readonly credentials: Authority | { readonly source: "existing"; readonly files: EtcdFiles } | undefined;
}

const kubeadmCa = { caCert: "/etc/kubernetes/pki/etcd/ca.crt", caKey: "/etc/kubernetes/pki/etcd/ca.key" };

function credentialsOf(
  settings: z.output<typeof given>,
  refuse: (key: string, reason: string, remedy: string) => never,
): EtcdSettings["credentials"] {
  const { endpoints, clientCert, clientKey, validDays, renewDays = Math.floor(validDays / 10), reissue } = settings;
  const { caCert = kubeadmCa.caCert, caKey = kubeadmCa.caKey } = settings;
  const plain = endpoints.filter((url) => url.startsWith("http:"));
  if (plain.length > 0) {
    const needsTls = plain.length < endpoints.length || (settings.caCert ?? settings.caKey ?? clientCert ?? clientKey);
    return needsTls
      ? refuse("endpoints", "These are without TLS, and other settings need it.", "Use https for all.")
      : undefined;
  }
  if (clientCert ?? clientKey) {
    if (!clientCert || !clientKey || !settings.caCert || isPem(caCert) || settings.caKey) {
      return refuse(
        "clientCert",
        "Existing certificates take three paths on the nodes.",
        "Set caCert, clientCert and clientKey, and no caKey.",
      );
    }
    return { source: "existing", files: { ca: caCert, cert: clientCert, key: clientKey } };
  }
  if (isPem(caCert) !== isPem(caKey)) {
    return refuse("caKey", "Of caCert and caKey, one is a path and the other is text.", "Give both in the same way.");
  }
  const isKnown = ![caCert, caKey].includes(unknownCredential);
  if (isPem(caCert) && isKnown && !new X509Certificate(caCert).checkPrivateKey(createPrivateKey(caKey))) {
    return refuse("caKey", "That is not the key of caCert.", "Give the key of etcd's CA.");
  }
  if (renewDays >= validDays) return refuse("renewDays", "Every run would renew them.", "Give fewer than validDays.");
  return { source: isPem(caCert) ? "config" : "host", caCert, caKey, validDays, renewDays, reissue };
}

export const etcdSchema = given.transform((settings, context): EtcdSettings => {
  const credentials = credentialsOf(settings, (key, reason, remedy) => {
    complain(context, [key], reason, remedy);
    return z.NEVER;
  });
  return { endpoints: settings.endpoints, prefix: settings.prefix, credentials };
});
