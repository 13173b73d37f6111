// Which proxy leads to an API server, by kubectl's rules.
import { BlockList, isIP } from "node:net";
import { Failure } from "../failure";
import type { Cluster } from "./kubeconfig";

export interface Proxy {
  readonly url: URL;
  /** The variable or the field of the kubeconfig that names it. */
  readonly origin: string;
}

const schemes = ["http:", "https:", "socks5:", "socks5h:"];

/** A URL keeps an IPv6 address in brackets. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[(.*)\]$/, "$1");
}

export function portOf({ port, protocol }: URL): number {
  return Number(port) || ({ "http:": 80, "https:": 443 }[protocol] ?? 1080);
}

/** The name under which the variable is set. Upper case wins. */
function spellingOf(variable: string): string {
  return process.env[variable] ? variable : variable.toLowerCase();
}

function isAmong(host: string, addressOrCidr: string): boolean {
  const family = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");
  const [, address = "", prefix] = /^([^/]*)(?:\/(\d+))?$/.exec(addressOrCidr) ?? [];
  const bits = family(address) === "ipv6" ? 128 : 32;
  if (!isIP(address) || family(address) !== family(host) || Number(prefix) > bits) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(prefix ?? bits), family(address));
  return range.check(host, family(host));
}

/** An entry of `NO_PROXY` is `*`, a CIDR, or an address or a domain with an optional port. No name is resolved. */
function isExempt(server: URL, entry: string): boolean {
  if (entry === "*") return true;
  const [, name = entry, port] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && Number(port) !== portOf(server)) return false;
  const host = hostOf(server);
  if (isIP(host)) return isAmong(host, name);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isDirect(server: URL): boolean {
  const entries = (process.env[spellingOf("NO_PROXY")] ?? "").split(",").map((entry) => entry.trim().toLowerCase());
  return (
    server.hostname === "localhost" ||
    ["127.0.0.0/8", "::1", ...entries].some((entry) => entry !== "" && isExempt(server, entry))
  );
}

function parseProxy(text: string, origin: string): Proxy {
  const withScheme = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(withScheme) ? new URL(withScheme) : undefined;
  // The text may hold a password.
  if (!url?.hostname || !schemes.includes(url.protocol)) {
    throw new Failure(`${origin} is not the URL of an http, https or socks5 proxy.`);
  }
  return { url, origin };
}

export function proxyFor(cluster: Cluster): Proxy | undefined {
  if (cluster["proxy-url"]) return parseProxy(cluster["proxy-url"], "proxy-url");
  const server = new URL(cluster.server);
  const variable = spellingOf(server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const value = process.env[variable];
  return value && !isDirect(server) ? parseProxy(value, `$${variable}`) : undefined;
}
