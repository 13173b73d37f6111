import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { TLSSocket } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { Api } from "../../../../../cluster/api/client";
import { selfSigned } from "../../../support/certificates";
import { Sandbox } from "../../../support/files";

const own = selfSigned("/CN=api", "subjectAltName=DNS:api.invalid");
const client = selfSigned("/CN=admin");
const trusting = { "certificate-authority": "ca.crt", "tls-server-name": "api.invalid" };

/** Asks a server on loopback who it takes the sender for. */
async function whoAmI(cluster: object, user: object) {
  const server = createServer(
    { ...own, requestCert: true, rejectUnauthorized: false },
    ({ socket, headers }, response) => {
      response.end(
        JSON.stringify((socket as TLSSocket).getPeerX509Certificate()?.subject ?? headers.authorization ?? "nobody"),
      );
    },
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const box = new Sandbox();
  for (const [name, content] of Object.entries({ "ca.crt": own.cert, "me.crt": client.cert, "me.key": client.key })) {
    box.write(name, content);
  }
  const config = {
    "current-context": "it",
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
    clusters: [
      { name: "it", cluster: { server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, ...cluster } },
    ],
    users: [{ name: "it", user }],
  };
  return (await Api.connect({ kubeconfig: box.write("config", JSON.stringify(config)) }, 0)).get("/");
}

const issued = JSON.stringify({ status: { token: "from-plugin" } });
test.each([
  ["files beside the kubeconfig", { "client-certificate": "me.crt", "client-key": "me.key" }, "CN=admin"],
  [
    "a certificate in it",
    { "client-certificate-data": btoa(client.cert), "client-key-data": btoa(client.key) },
    "CN=admin",
  ],
  ["a token", { token: "plain" }, "Bearer plain"],
  ["a credential plugin", { exec: { command: "echo", args: [issued] } }, "Bearer from-plugin"],
])("logs in with %s", async (_, user, expected) => {
  expect(await whoAmI(trusting, user)).toBe(expected);
});

test("trusts a server only as the kubeconfig says", async () => {
  await expect(whoAmI({ "certificate-authority": "ca.crt" }, {})).rejects.toThrow("does not match certificate");
  await expect(whoAmI({ ...trusting, "certificate-authority": "me.crt" }, {})).rejects.toThrow("self-signed");
  expect(await whoAmI({ "insecure-skip-tls-verify": true }, {})).toBe("nobody");
});
