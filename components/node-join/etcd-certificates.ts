// The resources that give each node a client certificate for etcd, signed on a host or by Pulumi's TLS provider.
import type { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { CertRequest } from "@pulumi/tls/certRequest";
import { LocallySignedCert } from "@pulumi/tls/locallySignedCert";
import { PrivateKey } from "@pulumi/tls/privateKey";
import { commonNameOf } from "../../cluster/state/etcd";
import type { CertificateDelivery, Issued } from "../../cluster/steps/etcd-certificates";
import type { CertificatePlan } from "../core/plan/etcd";
import { credentialInput } from "../core/resources/engine";
import type { After, Graph } from "../core/resources/graph";

type Signed = Pick<CertificateDelivery, "ca" | "issued">;

interface Signing {
  readonly signed: pulumi.Output<Signed>;
  /** The resources that sign, whether or not this run needs their output. */
  readonly after: After;
}

/** Reads what sign.sh prints. */
export function readSigned(output: string): Signed {
  const lines = output.split("\n").map((line) => line.split(" "));
  const pemsOf = (kind: string): Issued[] =>
    lines.flatMap(([word, node = "", pem = ""]) => (word === kind ? { node, cert: atob(pem) } : []));
  return { ca: pemsOf("ca")[0]?.cert ?? "", issued: pemsOf("certificate") };
}

/** Each key is made on its node, and only requests and certificates travel. */
function signOnHost(graph: Graph, plan: CertificatePlan, nodes: readonly string[], after: After): Signing {
  const { image, pullSecrets, timeoutMs, signer } = plan;
  const isDue = nodes.length > 0;
  const input = isDue ? { image, pullSecrets, timeoutMs, nodes } : undefined;
  const requests = graph.step("request", { step: "requestCertificates", input, printsData: true }, after);
  const work = isDue && signer ? { ...signer, piped: requests.stdout } : undefined;
  const signed = graph.hostCommand(":sign", work, requests);
  return { signed: pulumi.output(isDue ? signed.stdout : "").apply(readSigned), after: signed };
}

/** The generation is part of the names, so a renewal makes new keys too. */
function issue(graph: Graph, { authority, generation }: CertificatePlan, node: string): pulumi.Output<Issued> {
  const [own, { parent }] = [graph.nameOf(`${node}-${generation}`), graph];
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
 * Gives the nodes of one join phase their certificates. Returns the step that delivers them.
 * @param phase A later phase is known by the nodes that join in it.
 */
export function declareCertificates(
  graphs: { readonly hosts: Graph; readonly steps: Graph },
  plan: CertificatePlan,
  phase: "first" | readonly string[],
  after: After,
): local.Command {
  const { authority, holders, due, generation, terms, image, pullSecrets, timeoutMs } = plan;
  const nodes = phase === "first" ? due.first : phase;
  let signing: Signing;
  if (authority.source === "host") {
    signing = signOnHost(graphs.steps, plan, nodes, after);
  } else {
    const own = phase === "first" ? holders.filter((node) => !due.late.includes(node)) : phase;
    const issued = new Map(own.map((node) => [node, issue(graphs.hosts, plan, node)]));
    const signed = pulumi.output({ ca: authority.caCert, issued: nodes.flatMap((node) => issued.get(node) ?? []) });
    signing = { signed, after };
  }
  const input =
    nodes.length > 0
      ? signing.signed.apply((each) => ({ ...each, generation, terms, image, pullSecrets, timeoutMs }))
      : undefined;
  return graphs.steps.step("deliver", { step: "deliverCertificates", input }, signing.after);
}
