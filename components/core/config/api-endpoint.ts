import type { z } from "zod";
import { endpointAt, isLoopback, writtenEndpoint } from "../../../cluster/endpoint";
import { complain, section } from "./section";
import { hostOrAddress, image, Invalid, port, setting, text, yesOrNo } from "./values";

const usualPort = 6443;

/** `local`, or `host:port`. */
export function apiEndpoint(value: unknown): string {
  if (text(value).toLowerCase() === "local") return "local";
  const { scheme, host, port: number } = writtenEndpoint(text(value));
  if (!host || scheme === "http") {
    throw new Invalid("That is not an endpoint.", "Write it like api.example.com:6443, or `local`.");
  }
  const endpoint = endpointAt(hostOrAddress(host), port(number ?? (scheme ? 443 : usualPort)));
  if (!isLoopback(endpoint)) return endpoint;
  throw new Invalid("That is each node itself.", "Write `local`, and describe the balancer in localBalancer.");
}

export const localBalancerSchema = section({
  /** With `false` Weft uses the balancer that is already on the nodes. Default: `true`. */
  managed: setting(yesOrNo).default(true),
  /** Where it listens, on 127.0.0.1. Default: `6443`. */
  port: setting(port).default(usualPort),
  /** Where it tells the kubelet that it is alive, on 127.0.0.1. Default: `8081`. */
  healthPort: setting(port).default(8081),
  /** An HAProxy 2.2 or later, with a shell. Default: what runs; at first, `haproxy:3.2.19-alpine`. */
  image: setting(image).optional(),
}).superRefine(({ managed, port, healthPort }, context) => {
  if (managed && port === healthPort) complain(context, ["healthPort"], "`port` is the same.", "Give each its own.");
});

export type LocalBalancerSettings = z.output<typeof localBalancerSchema>;

export interface EndpointSettings {
  readonly apiEndpoint?: string | undefined;
  readonly localBalancer: LocalBalancerSettings;
}

/** Where the stack wants nodes to reach the API, as `host:port`, if it says. */
export function wantedEndpoint({ apiEndpoint, localBalancer }: EndpointSettings): string | undefined {
  return apiEndpoint === "local" ? endpointAt("127.0.0.1", localBalancer.port) : apiEndpoint;
}
