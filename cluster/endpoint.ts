// Parsing and comparing `host:port` endpoints.
import { isIP } from "node:net";

export function endpointAt(host: string, port: number | string): string {
  return `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
}

/** The parts of `host`, `host:port` or a URL without a path, unchecked. Anything else has no host. */
export function writtenEndpoint(text: string): { scheme?: string; host?: string; port?: string } {
  const [, scheme, host, port] = /^(?:(https?):\/\/)?(\[.+\]|[^:/]+)(?::(\d+))?\/?$/i.exec(text) ?? [];
  return { scheme: scheme?.toLowerCase(), host, port };
}

/** Takes a URL or `host:port`. */
export function splitEndpoint(endpoint: string): { host: string; port: number } {
  const { hostname, port } = new URL(endpoint.includes("://") ? endpoint : `https://${endpoint}`);
  return { host: hostname.replace(/^\[(.*)\]$/, "$1"), port: Number(port || 443) };
}

export function isLoopback(endpoint: string): boolean {
  return /^(localhost|::1|127(\.\d+){3})$/.test(splitEndpoint(endpoint).host);
}

/** Every name for loopback counts as the same. */
export function isSameEndpoint(one: string, other: string): boolean {
  const [a, b] = [splitEndpoint(one), splitEndpoint(other)];
  return a.port === b.port && (a.host === b.host || (isLoopback(one) && isLoopback(other)));
}
