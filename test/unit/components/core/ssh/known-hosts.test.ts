import { expect, test } from "vitest";
import { trustIn } from "../../../../../components/core/ssh/host-keys";
import { knownHostsName, parseKnownHosts } from "../../../../../components/core/ssh/known-hosts";

const file = [
  "# w1 ssh-ed25519 COMMENTED",
  "w1,192.0.2.21 ssh-ed25519 PLAIN a comment",
  "  [w1]:2222\tssh-ed25519 PORT",
  "*.example.com,!bad.example.com ssh-ed25519 WILD",
  "w? ecdsa-sha2-nistp256 ONE",
  // From ssh-keygen -H.
  "|1|V/nNRnmaPRh+CV+I+fMrmuSODYA=|i5Fg8M11F7WbsIJjM8HrUuiXqUI= ssh-ed25519 HASHED",
  "@cert-authority * ssh-ed25519 AUTHORITY",
  "old ssh-ed25519 STOLEN",
  "@revoked * ssh-ed25519 STOLEN",
  "broken",
].join("\r\n");

test.each([
  ["w1", 22, ["PLAIN", "ONE"]],
  ["192.0.2.21", 22, ["PLAIN"]],
  ["192.0.2.2", 22, []],
  ["192x0.2.21", 22, []],
  ["w1", 2222, ["PORT"]],
  ["W1", 22, ["PLAIN", "ONE"]],
  ["w10", 22, []],
  ["a.example.com", 22, ["WILD"]],
  ["bad.example.com", 22, []],
  ["hashed.example.net", 22, ["HASHED"]],
])("%s port %d", (host, port, keys) => {
  const lines = parseKnownHosts(file)(knownHostsName(host, port));
  expect(lines.map(({ marker, data }) => marker ?? data)).toEqual([...keys, "@cert-authority", "@revoked"]);
});

test.each([
  ["a ssh-rsa RSA", { isKnown: true, hostKey: undefined }],
  ["@cert-authority * ssh-ed25519 CA", { isKnown: true, hostKey: undefined }],
  ["@cert-authority * ssh-ed25519 CA\n@revoked * ssh-ed25519 CA", { isKnown: false }],
  ["a ssh-ed25519 OLD\n@revoked * ssh-ed25519 OLD", { isKnown: false, hostKey: undefined }],
  ["w1 ssh-ed25519 OLD\n@revoked a ssh-ed25519 OLD", { isKnown: false, hostKey: undefined }],
  ["a ssh-ed25519 OLD\na ssh-ed25519 NEW", { hostKey: "ssh-ed25519 NEW", alias: undefined }],
  ["w1 ssh-ed25519 NAME", { hostKey: "ssh-ed25519 NAME", alias: "w1" }],
])("host w1 at address a, with %j", (text, trust) => {
  expect(trustIn(parseKnownHosts(text), { host: "a", port: 22, options: {} }, "w1")).toMatchObject(trust);
});
