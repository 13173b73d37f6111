import { createPrivateKey, X509Certificate } from "node:crypto";
import type { z } from "zod";
import { familyOf, firstHostOf, isHostOf, prefixOf } from "../../cluster/cidr";
import { certificatesOnly, type Credential, readIfPossible, unknownCredential } from "../core/config/credentials";
import { complain, named, section } from "../core/config/section";
import {
  absolutePath,
  address,
  choice,
  cidr,
  integer,
  Invalid,
  list,
  matching,
  setting,
  text,
  version,
} from "../core/config/values";
import { defaultCniBinDir } from "../core/kube/objects";

export const defaults = {
  version: "1.2.1",
  infraSubnet: "10.251.0.0/20",
  cniBinDir: defaultCniBinDir,
  /** Also the mode in which netmaster starts on an empty store. */
  forwardingMode: "routing",
} as const;

/** Returns the image tag, which has no `v`. A suffix may name a rebuild. */
function lastRelease(value: unknown): string {
  const tag = version(value).slice(1);
  if (tag.split("-")[0] === defaults.version) return tag;
  throw new Invalid(`Weft runs only Contiv ${defaults.version}, its last release.`, "Leave it out.");
}

export function fitsContiv(range: string): boolean {
  return familyOf(range) === 4 && prefixOf(range) >= 8 && prefixOf(range) <= 30;
}

function subnet(value: unknown): string {
  if (fitsContiv(cidr(value))) return cidr(value);
  throw new Invalid("Contiv takes an IPv4 range from /8 to /30.", `Write it like ${defaults.infraSubnet}.`);
}

/** Contiv tells upper case from lower. */
const contivName = matching(
  /^(?=.{1,64}$)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/i,
  "a name of up to 64 letters, digits, dots and hyphens",
  "blue-net",
);

const vlan = setting(integer(1, 4094));

const networkSchema = section({
  /** The network's range. */
  subnet: setting(subnet),
  /** The gateway of the network's pods. Default: the subnet's first address. */
  gateway: setting(address).optional(),
  /** Makes it this VLAN on the uplinks. Default: it is a VXLAN. */
  vlan: vlan.optional(),
}).transform(({ gateway, ...network }, context) => {
  if (gateway && !isHostOf(network.subnet, gateway)) {
    complain(context, ["gateway"], `That is no host of ${network.subnet}.`, "Leave it out to get the first.");
  }
  return { ...network, gateway: gateway ?? firstHostOf(network.subnet) };
});

/** PEM text, or the path of a file with it on the machine that runs Pulumi. */
function pem(what: string, normalise: (pem: string) => string): (value: unknown) => string {
  return (value) => {
    if (value === unknownCredential) return unknownCredential;
    const content = text(value).includes("-----BEGIN") ? text(value) : readIfPossible(text(value));
    if (content === undefined) throw new Invalid("That file cannot be read.", `Give the path of ${what}, or its text.`);
    try {
      return normalise(content);
    } catch {
      throw new Invalid(`That is not ${what}.`, "Give the whole PEM text, with its line breaks.");
    }
  };
}

const chain = pem("a certificate", certificatesOnly);

const key = pem("a private key without a passphrase", (content) =>
  createPrivateKey(content).export({ type: "pkcs8", format: "pem" }).toString(),
);

const proxySchema = section({
  /** Your own, with its chain: PEM text, or a path on your machine. Default: Weft issues one. */
  certificate: setting<string, Credential>(chain).optional(),
  /** The certificate's RSA key: a path on your machine, or its text as a secret. */
  privateKey: setting<string, Credential>(key).optional(),
  /** How long one that Weft issues lasts. Default: `365`. */
  validDays: setting(integer(1, 3650)).default(365),
  /** How long before it expires it is renewed. Default: a tenth of `validDays`. */
  renewDays: setting(integer(0, 3650)).optional(),
}).transform(({ certificate, privateKey, validDays, renewDays = Math.floor(validDays / 10) }, context) => {
  const refuse = (path: string, reason: string, remedy: string): void => complain(context, [path], reason, remedy);
  const given = certificate && privateKey ? { cert: certificate, key: privateKey } : undefined;
  const known = [certificate, privateKey].includes(unknownCredential) ? undefined : given;
  if (!given && (certificate ?? privateKey)) {
    refuse(certificate ? "privateKey" : "certificate", "It is not set.", "Give both certificate and privateKey.");
  } else if (known && !new X509Certificate(known.cert).checkPrivateKey(createPrivateKey(known.key))) {
    refuse("privateKey", "That is not the key of the certificate.", "Put the server's certificate first in its chain.");
  } else if (known && createPrivateKey(known.key).asymmetricKeyType !== "rsa") {
    refuse("privateKey", "The proxy also encrypts its data with this key, and knows only RSA.", "Give an RSA key.");
  }
  if (renewDays >= validDays) refuse("renewDays", "Every run would renew it.", "Give fewer than validDays.");
  return { given, validDays, renewDays };
});

const networksSchema = named(networkSchema, "{web: {subnet: 10.10.0.0/16}}", contivName).transform((networks) => ({
  networks,
}));

/** Legacy. It needs `weft:etcd`, and a control plane in `weft:hosts`. See docs/plugins/contiv.md. */
export const contivShape = {
  /** Contiv's last release, or a rebuild of it such as `1.2.1-patched`. Default: what runs; at first, `1.2.1`. */
  version: setting(lastRelease).optional(),
  /**
   * `bridge` needs `uplinks` and `vlan`. Contiv changes it only while it has no network.
   * See docs/plugins/contiv.md#the-forwarding-mode. Default: `routing`.
   */
  forwardingMode: setting(choice("routing", "bridge")).default(defaults.forwardingMode),
  /** Of network `contivh1`, in which each node has an address. Default: as it is; at first, `10.251.0.0/20`. */
  infraSubnet: setting(subnet).optional(),
  /** The interfaces that carry VLANs. Open vSwitch takes them over, so they must not carry the node's address. */
  uplinks: setting<string[], string | readonly string[]>(
    list(matching(/^[\w.-]{1,15}$/, "an interface's name", "eth1")),
  ).optional(),
  /** Makes `default-net` this VLAN on the uplinks. Default: it is a VXLAN. */
  vlan: vlan.optional(),
  /** Further networks, by their tenant and then by name. */
  tenants: named(networksSchema, "{blue: {web: {subnet: 10.10.0.0/16}}}", contivName).optional(),
  /** What the auth proxy shows its clients. See docs/plugins/contiv.md#the-auth-proxys-certificate. */
  proxy: proxySchema.prefault({}),
  /** Where the container runtime looks for CNI plugins. Default: `/opt/cni/bin`. */
  cniBinDir: setting(absolutePath).default(defaults.cniBinDir),
};

export const contivSchema = section(contivShape);

export type ContivSettings = z.output<typeof contivSchema>;
