// Where the auth proxy's certificate comes from, and whether it is due.
import { createPrivateKey, X509Certificate } from "node:crypto";
import type { V1Secret } from "@kubernetes/client-node";
import { annotations } from "../../cluster/names";
import { liveAgent } from "../../cluster/state/agents";
import { isControlPlane, namesOf } from "../../cluster/state/nodes";
import { unknownCredential } from "../core/config/credentials";
import { settingPath } from "../core/config/diagnostics";
import { dayMs, endsWithin } from "../core/config/values";
import { fingerprintOf } from "../core/kube/encoding";
import type { ContivContext } from "./inspect";
import { places } from "./names";
import type { ContivSettings } from "./settings";

interface Pair {
  readonly cert: string;
  readonly key: string;
}

interface Issue {
  readonly validDays: number;
  readonly dnsNames: string[];
  readonly ipAddresses: string[];
  /** The key in the Secret. The proxy encrypts its data with it, so it must outlive both a renewal and the stack. */
  readonly key: string | undefined;
}

export type CertificatePlan = {
  /** Names the certificate in netmaster's settings, so that a new one restarts the proxy. Clusters hold this format. */
  readonly identity: string;
} & (
  | { readonly source: "kept" }
  | ({ readonly source: "given"; readonly due: boolean } & Pair)
  | ({ readonly source: "issued"; readonly due: boolean } & Issue)
);

interface Existing {
  /** The certificate's identity, if netmaster and the Secret agree on it. */
  readonly running?: string | undefined;
  readonly key?: string | undefined;
}

type ProxySettings = ContivSettings["proxy"];

export const commonName = "contiv-api-proxy";

const secretName = `Secret ${places.secret.namespace}/${places.secret.name}`;

function pairIn({ data = {} }: V1Secret): Pair | undefined {
  const [cert, key] = [atob(data["tls.crt"] ?? ""), atob(data["tls.key"] ?? "")];
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)) ? { cert, key } : undefined;
  } catch {
    return undefined;
  }
}

function isKnown({ cert, key }: Pair): boolean {
  return ![cert, key].includes(unknownCredential);
}

function warnOfExpiry({ cert }: Pair, settings: ProxySettings, { diagnostics }: ContivContext): void {
  const expiry = new Date(new X509Certificate(cert).validTo).toISOString();
  if (!endsWithin(expiry, settings.renewDays)) return;
  diagnostics.warn(
    `The auth proxy's certificate is valid until ${expiry.slice(0, 10)}. It is yours, so Weft does not renew it.`,
  );
}

function keep(identity: string, settings: ProxySettings, { diagnostics }: ContivContext): CertificatePlan {
  if (settings.given && isKnown(settings.given) && identity !== `kept ${fingerprintOf(settings.given.cert)}`) {
    diagnostics.refuse({
      path: settingPath("network", "proxy", "certificate"),
      reason: `${secretName} holds another, which Weft did not put there and does not overwrite.`,
      remedy: "Delete the Secret, or leave this setting out.",
    });
  }
  return { source: "kept", identity };
}

function issue(settings: ProxySettings, { running, key }: Existing, context: ContivContext): CertificatePlan {
  const { facts, diagnostics } = context;
  const expiry = running?.split("issued until ")[1];
  const due = expiry === undefined || endsWithin(expiry, settings.renewDays);
  const until = due ? new Date(Date.now() + settings.validDays * dayMs).toISOString().replace(/\.\d+/, "") : expiry;
  if (due) {
    const verb = expiry === undefined ? "is issued" : `expires on ${expiry.slice(0, 10)}, and is renewed`;
    diagnostics.announce(`contiv: the auth proxy's certificate ${verb} for ${settings.validDays} days.`);
  }
  const controlPlanes = facts.nodes.filter(isControlPlane);
  const ipAddresses = controlPlanes.flatMap(({ addresses }) => addresses);
  const { validDays } = settings;
  const identity = `issued until ${until}`;
  return { source: "issued", identity, due, validDays, key, ipAddresses, dnsNames: namesOf(controlPlanes) };
}

function warnOfNewKey({ diagnostics }: ContivContext): void {
  diagnostics.warn(
    "The auth proxy gets a new key, and cannot read what it encrypted with the old one. Logins then fail until you " +
      "delete /auth_proxy/token_signing_key in etcd. Set its LDAP password again too.",
  );
}

/** A rollout that was rolled back leaves its certificate in the Secret. */
function matchesSettings({ cert }: Pair, settings: ProxySettings): boolean {
  if (settings.given) return cert === settings.given.cert;
  return new X509Certificate(cert).subject.includes(`CN=${commonName}`);
}

/** For a Secret that is absent or Weft's. */
function write(settings: ProxySettings, { running, key }: Existing, context: ContivContext): CertificatePlan {
  const { given } = settings;
  if (!given) return issue(settings, { running, key }, context);
  if (!isKnown(given)) return { source: "given", identity: "given, and not yet known", due: true, ...given };
  if (key && !createPrivateKey(key).equals(createPrivateKey(given.key))) warnOfNewKey(context);
  warnOfExpiry(given, settings, context);
  const identity = `given ${fingerprintOf(given.cert)}`;
  return { source: "given", identity, due: identity !== running, ...given };
}

/** Credentials that cannot read the Secret go by what netmaster was last given, and so come to the same plan. */
export function planCertificate(settings: ProxySettings, context: ContivContext): CertificatePlan {
  const { facts, inspected, diagnostics } = context;
  const { secret } = inspected;
  const last = liveAgent(facts, places.netmaster.name)?.settings.certificate;
  if (secret === "forbidden") {
    diagnostics.skip(secretName, "these credentials may not read it");
    return last?.startsWith("kept") ? keep(last, settings, context) : write(settings, { running: last }, context);
  }
  if (secret === "absent") {
    if (last !== undefined && !settings.given) warnOfNewKey(context);
    return write(settings, {}, context);
  }

  const found = pairIn(secret);
  if (!found) {
    diagnostics.refuse({
      path: settingPath("network", "proxy"),
      reason: `${secretName} has no tls.crt and tls.key that belong together.`,
      remedy: "Fix it, or delete it and Weft writes one.",
    });
    return { source: "kept", identity: last ?? "" };
  }
  const fingerprint = fingerprintOf(found.cert);
  if (secret.metadata?.annotations?.[annotations.certificate] === fingerprint) {
    return write(settings, { running: matchesSettings(found, settings) ? last : undefined, key: found.key }, context);
  }
  if (last !== `kept ${fingerprint}`) diagnostics.announce(`contiv: ${secretName} is not from Weft, and is kept.`);
  warnOfExpiry(found, settings, context);
  return keep(`kept ${fingerprint}`, settings, context);
}
