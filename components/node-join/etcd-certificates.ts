import * as pulumi from "@pulumi/pulumi";
import { CertRequest } from "@pulumi/tls/certRequest";
import { LocallySignedCert } from "@pulumi/tls/locallySignedCert";
import { PrivateKey } from "@pulumi/tls/privateKey";
import { commonNameOf } from "../../cluster/state/etcd";
import type { CertificateDelivery, Issued } from "../../cluster/steps/etcd-certificates";
import { declareHostCommand } from "../core/resources/remote-command";
import type { Planned } from "../core/resources/connect";
import { declareStep } from "../core/resources/step";
import { credentialInput } from "../core/resources/engine";
import type { CertificatePlan } from "../core/plan/etcd";

type Signed = Pick<CertificateDelivery, "ca" | "issued">;

interface Placement {
  readonly parent: pulumi.Resource;
  readonly dependsOn: pulumi.Resource[];
}

/** Reads what sign.sh prints. */
export function readSigned(output: string): Signed {
  const lines = output.split("\n").map((line) => line.split(" "));
  const pemsOf = (kind: string): Issued[] =>
    lines.flatMap(([word, node = "", pem = ""]) => (word === kind ? { node, cert: atob(pem) } : []));
  return { ca: pemsOf("ca")[0]?.cert ?? "", issued: pemsOf("certificate") };
}

/** Each key is made on its node, and only requests and certificates travel. */
function signOnHost(
  name: string,
  { target, plan }: Planned<CertificatePlan>,
  nodes: readonly string[],
  opts: Placement,
): pulumi.Output<Signed> {
  const { image, pullSecrets, timeoutMs, signer } = plan;
  const isDue = nodes.length > 0;
  const input = isDue ? { image, pullSecrets, timeoutMs, nodes } : undefined;
  const requests = declareStep(
    `${name}-request`,
    target,
    { step: "requestCertificates", input, printsData: true },
    opts,
  );
  const work = isDue && signer ? { ...signer, piped: requests.stdout } : undefined;
  const signed = declareHostCommand(`${name}:sign`, target, work, { ...opts, dependsOn: [requests] });
  return pulumi.output(isDue ? signed.stdout : "").apply(readSigned);
}

/** The generation is part of the names, so a renewal makes new keys too. */
function issue(
  name: string,
  { authority, generation }: CertificatePlan,
  node: string,
  parent: pulumi.Resource,
): pulumi.Output<Issued> {
  const own = `${name}-${node}-${generation}`;
  const { privateKeyPem } = new PrivateKey(own, { algorithm: "ECDSA", ecdsaCurve: "P256" }, { parent });
  const { certRequestPem } = new CertRequest(
    own,
    { privateKeyPem, subject: { commonName: commonNameOf(node) } },
    { parent },
  );
  const args = {
    certRequestPem,
    caCertPem: credentialInput(authority.caCert),
    caPrivateKeyPem: credentialInput(authority.caKey),
    validityPeriodHours: authority.validDays * 24,
    allowedUses: ["digital_signature", "client_auth"],
  };
  // Another lifetime counts from the next renewal.
  const { certPem } = new LocallySignedCert(own, args, { parent, ignoreChanges: ["validityPeriodHours"] });
  return pulumi.output({ node, cert: certPem, key: privateKeyPem });
}

/**
 * Gives the nodes of one round their certificates. Returns what comes last.
 * @param round A later round is known by the nodes that join in it.
 */
export function declareCertificates(
  names: { readonly shared: string; readonly round: string },
  planned: Planned<CertificatePlan>,
  round: "first" | readonly string[],
  opts: Placement,
): pulumi.Resource {
  const { target, plan } = planned;
  const { authority, holders, due, generation, terms, image, pullSecrets, timeoutMs } = plan;
  const nodes = round === "first" ? due.first : round;
  let signed: pulumi.Output<Signed>;
  if (authority.source === "host") {
    signed = signOnHost(names.round, planned, nodes, opts);
  } else {
    const own = round === "first" ? holders.filter((node) => !due.late.includes(node)) : round;
    const issued = new Map(own.map((node) => [node, issue(names.shared, plan, node, opts.parent)]));
    signed = pulumi.output({ ca: authority.caCert, issued: nodes.flatMap((node) => issued.get(node) ?? []) });
  }
  const input =
    nodes.length > 0
      ? signed.apply((each) => ({ ...each, generation, terms, image, pullSecrets, timeoutMs }))
      : undefined;
  return declareStep(`${names.round}-deliver`, target, { step: "deliverCertificates", input, secret: true }, opts);
}
