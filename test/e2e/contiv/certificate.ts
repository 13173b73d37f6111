import { X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { privateKey, selfSignedCert } from "../../lab/stand-ins/issue";
import {
  encrypted,
  everythingInPlain,
  expectNoChanges,
  failed,
  get,
  inLab,
  kubectl,
  preview,
  pulumiCommand,
  readOnlyCredentials,
  scratchFile,
  succeeded,
  thorough,
  transcript,
  up,
} from "../harness";
import { contivStack, cp1, cp2, inSystem, logins, podsOf } from "./cluster";

const secret = `secret contiv-proxy-server-certs ${inSystem}`;
const fingerprint = (pem: string) => new X509Certificate(pem).fingerprint256;

async function stored() {
  const { data } = await get(secret);
  transcript.pop();
  return { cert: atob(data["tls.crt"]), key: atob(data["tls.key"]) };
}

async function expectServed(cert: string) {
  for (const node of [cp1, cp2]) {
    expect(
      fingerprint(await on(node, "openssl s_client -connect 127.0.0.1:10000 </dev/null 2>/dev/null | openssl x509")),
    ).toBe(fingerprint(cert));
  }
}

function ownPair() {
  const { privateKeyPem } = privateKey({ algorithm: "RSA" });
  const options = { subject: { commonName: "own" }, validityPeriodHours: 24_000, allowedUses: ["server_auth"] };
  return { key: privateKeyPem, cert: selfSignedCert({ privateKeyPem, ...options }).certPem };
}

export function issuedCertificate(version: string) {
  test("the proxy serves a certificate for the control planes, whose key is in no log, state file or disk", async () => {
    const { cert, key } = await stored();
    await expectServed(cert);
    expect(new X509Certificate(cert).checkIP(cp2.address)).toBe(cp2.address);
    const line = key.split("\n")[5]!;
    const everything = await everythingInPlain([cp1, cp2]);
    expect([line, btoa(key).slice(400, 460)].filter((part) => everything.includes(part))).toEqual([]);
    const holders = await on(
      cp1,
      `grep -rlF -- '${line}' /var/lib/kubelet /var/contiv /etc /opt | xargs stat --file-system --format %T`,
    );
    expect(holders).toBe("tmpfs\n");
  });

  test("credentials that may read neither it nor netmaster preview no change", thorough, async () => {
    await expectNoChanges(contivStack(version), { env: await readOnlyCredentials() });
  });
}

export function certificateChanges(version: string) {
  const stack = contivStack(version);

  test(
    "it is renewed before it expires, with the same key even by a new stack, and only netmaster restarts",
    thorough,
    async () => {
      succeeded(await inLab(pulumiCommand("destroy --yes --skip-preview", stack)));
      const before = [await podsOf("netplugin"), await logins()];
      const masters = await podsOf("netmaster");
      succeeded(await up(stack));
      expect(await podsOf("netmaster")).toEqual(masters);
      const old = await stored();

      const renewing = contivStack(version, { proxy: { validDays: 730, renewDays: 400 } });
      expect(succeeded(await up(renewing))).toMatch(/and is renewed for 730 days[^]*cp2: traffic flows/);
      const { cert, key } = await stored();
      expect(Date.parse(new X509Certificate(cert).validTo) - Date.now()).toBeGreaterThan(729 * 86_400_000);
      await expectServed(cert);
      expect([key, await podsOf("netplugin"), await logins()]).toEqual([old.key, ...before]);
      await expectNoChanges(stack);
    },
  );

  test("a Secret that is deleted is written again, here with the stack's own certificate", thorough, async () => {
    const { cert, key } = ownPair();
    const given = contivStack(version, { proxy: { certificate: scratchFile(cert), privateKey: await encrypted(key) } });
    expect(succeeded(await up(given))).toContain("The auth proxy gets a new key");
    await expectServed(cert);
    await kubectl(`delete ${secret}`);
    succeeded(await up(given));
    expect(fingerprint((await stored()).cert)).toBe(fingerprint(cert));
    await expectNoChanges(given);
  });

  test("a Secret that someone else has written is kept and served", thorough, async () => {
    const theirs = ownPair();
    await kubectl(`delete ${secret}`);
    await kubectl(
      `create secret tls contiv-proxy-server-certs ${inSystem} --cert ${scratchFile(theirs.cert)} --key ${scratchFile(theirs.key)}`,
    );
    const { resourceVersion } = (await get(secret)).metadata;
    const other = ownPair();
    const given = contivStack(version, { proxy: { certificate: other.cert, privateKey: scratchFile(other.key) } });
    expect(failed(await preview(given))).toContain("Weft did not put there and does not overwrite");
    expect(succeeded(await up(stack))).toContain("is not from Weft, and is kept");
    await expectServed(theirs.cert);
    expect((await get(secret)).metadata.resourceVersion).toBe(resourceVersion);
    await expectNoChanges(stack);
  });
}
