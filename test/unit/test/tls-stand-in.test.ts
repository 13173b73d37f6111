import { execFileSync } from "node:child_process";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { certRequest, locallySignedCert, privateKey } from "../../lab/stand-ins/issue";
import { unknown } from "../../lab/stand-ins/provider";
import { changes, create, replaces } from "../../lab/stand-ins/tls-resources";

const urn = (type: string) => `urn:pulumi:dev::weft::weft:index:Parent$tls:index/x:${type}::name`;
const p256 = { algorithm: "ECDSA", ecdsaCurve: "P256" };

const ca = execFileSync(
  "openssl",
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=ca -keyout -".split(" "),
  { encoding: "utf8", stdio: "pipe" },
);
const [caPrivateKeyPem = "", caCertPem = ""] = ca.split(/(?=-----BEGIN CERTIFICATE)/);

function certificateInputs(privateKeyPem = privateKey(p256).privateKeyPem) {
  const subject = { commonName: "system:node/a+b", organization: "weft" };
  const { certRequestPem } = certRequest({ privateKeyPem, subject, dnsNames: ["w1"], ipAddresses: ["10.0.0.1"] });
  const allowedUses = ["client_auth", "digital_signature", "key_encipherment"];
  return { certRequestPem, caCertPem, caPrivateKeyPem, validityPeriodHours: 5, allowedUses };
}

test.each([p256, { algorithm: "RSA" }, { algorithm: "ED25519" }])(
  "issues a certificate for an $algorithm key",
  (key) => {
    const { privateKeyPem } = privateKey(key);
    const { certPem, validityEndTime } = locallySignedCert(certificateInputs(privateKeyPem));
    const certificate = new X509Certificate(certPem);
    expect(certificate.verify(new X509Certificate(caCertPem).publicKey)).toBe(true);
    expect(certificate.checkPrivateKey(createPrivateKey(privateKeyPem))).toBe(true);
    expect(certificate).toMatchObject({
      ca: false,
      subject: "O=weft\nCN=system:node/a\\+b",
      subjectAltName: "DNS:w1, IP Address:10.0.0.1",
      keyUsage: ["1.3.6.1.5.5.7.3.2"],
    });
    expect(Date.parse(certificate.validTo) - Date.parse(certificate.validFrom)).toBe(5 * 3_600_000);
    expect(Date.parse(validityEndTime) - Date.parse(certificate.validTo)).toBeLessThan(1000);
  },
);

test("refuses what it cannot issue", () => {
  const inputs = certificateInputs();
  expect(() => privateKey({ algorithm: "DSA" })).toThrow("algorithm must be one of");
  expect(() => locallySignedCert({ ...inputs, allowedUses: ["clientAuth"] })).toThrow("allowedUses must be one of");
  expect(() => locallySignedCert({ ...inputs, caPrivateKeyPem: privateKey(p256).privateKeyPem })).toThrow(
    "openssl ca failed",
  );
  expect(() => create(urn("Unheard"), {}, true)).toThrow("has no Unheard");
});

test("a preview takes unknown inputs and gives unknown outputs", () => {
  expect(create(urn("CertRequest"), { privateKeyPem: unknown }, true)).toMatchObject({ certRequestPem: unknown });
});

test("a new input or the end of its validity replaces a certificate", () => {
  const inputs = certificateInputs();
  const state = create(urn("LocallySignedCert"), inputs, false);
  const reasons = (news: object) => changes(urn("LocallySignedCert"), state, { ...inputs, ...news }).filter(replaces);
  expect(reasons({})).toEqual([]);
  expect(reasons({ certRequestPem: unknown })).toEqual(["certRequestPem"]);
  expect(reasons({ earlyRenewalHours: 4 })).toEqual([]);
  expect(reasons({ earlyRenewalHours: 5 })).toEqual(["readyForRenewal"]);
});
