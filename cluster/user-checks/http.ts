// The requests of the checks. `fetch` takes no CA, and would reuse a connection from before the change.
import { request as plainRequest, type IncomingMessage } from "node:http";
import { request as tlsRequest } from "node:https";
import { unescape } from "node:querystring";
import { Failure } from "../failure";
import type { Attempt, HttpAccess, UrlCheck } from "./check";

const redirects = [301, 302, 303, 307, 308];
const maxRedirects = 5;
const maxBodyBytes = 1024 * 1024;

interface Endpoint extends HttpAccess {
  readonly url: string;
  /** Statuses that are the answer, even if they redirect. */
  readonly status?: readonly number[];
}

export interface Answer {
  readonly status: number;
  /** Unset if the body exceeds the size limit. */
  readonly body: Buffer | undefined;
}

export function authorizationOf({ url, token, user, password = "" }: Endpoint): string | undefined {
  if (token !== undefined) return `Bearer ${token}`;
  const given = new URL(url);
  const inUrl = given.username || given.password ? unescape(`${given.username}:${given.password}`) : undefined;
  const login = user === undefined ? inUrl : `${user}:${password}`;
  return login && `Basic ${Buffer.from(login).toString("base64")}`;
}

function send(url: URL, endpoint: Endpoint, signal: AbortSignal): Promise<IncomingMessage> {
  const authorization = authorizationOf(endpoint);
  const headers = { "user-agent": "weft", ...endpoint.headers, ...(authorization && { authorization }) };
  const request = url.protocol === "https:" ? tlsRequest : plainRequest;
  const options = { path: url.pathname + url.search, headers, ca: endpoint.caCert, agent: false, signal };
  return new Promise((resolve, reject) => request(url.origin, options, resolve).on("error", reject).end());
}

async function bodyOf(response: IncomingMessage, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * Follows no redirect to another origin. Dropping the headers would not do: a server may copy the URL's query into its
 * redirect, and a login page elsewhere would answer 200 for a service that is down.
 */
export async function get(endpoint: Endpoint, maxBytes: number, { signal, quote }: Attempt): Promise<Answer> {
  let url = new URL(endpoint.url);
  for (let followed = 0; followed <= maxRedirects; followed++) {
    const response = await send(url, endpoint, signal);
    const { statusCode: status = 0, headers } = response;
    if (!redirects.includes(status) || headers.location === undefined || endpoint.status?.includes(status)) {
      const body = await bodyOf(response, maxBytes);
      // A body without a length ends when its connection does, even if the deadline closed that.
      signal.throwIfAborted();
      return { status, body };
    }
    response.destroy();
    const next = new URL(headers.location, url);
    if (next.origin !== url.origin) {
      throw new Failure(
        `answered ${status}, a redirect to another origin (${quote(next.origin)}), which is not followed`,
      );
    }
    url = next;
  }
  throw new Failure(`redirected more than ${maxRedirects} times`);
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

/** The body is read though nothing is asked of it: with a wrong MTU the headers arrive, and the rest does not. */
export async function tryUrl(check: UrlCheck, attempt: Attempt): Promise<string | undefined> {
  const { status } = await get(check, maxBodyBytes, attempt);
  if (check.status?.includes(status) ?? isSuccess(status)) return undefined;
  return `answered ${status}, not ${check.status?.join(" or ") ?? "2xx"}`;
}
