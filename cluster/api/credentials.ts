import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import type { Cluster, User } from "@kubernetes/client-node";

/** Adds the client's credentials and the server's CA to a request. */
export type Credentials = (options: RequestOptions) => Promise<void> | void;

function contentOf(file: string | undefined, data: string | undefined): Buffer | undefined {
  return file ? readFileSync(file) : data ? Buffer.from(data, "base64") : undefined;
}

function isPlain({ server, proxyUrl }: Cluster, { exec, authProvider, username, impersonateUser }: User): boolean {
  return server.startsWith("https:") && ![proxyUrl, exec, authProvider, username, impersonateUser].some(Boolean);
}

/**
 * The official client knows credential plugins and proxies, but takes over a second to load in each step's process.
 * So it is not loaded for a certificate or a token.
 */
export async function credentialsFor(cluster: Cluster, user: User): Promise<Credentials> {
  if (isPlain(cluster, user)) {
    return (options) => {
      options.ca = contentOf(cluster.caFile, cluster.caData);
      options.cert = contentOf(user.certFile, user.certData);
      options.key = contentOf(user.keyFile, user.keyData);
      if (cluster.skipTLSVerify) options.rejectUnauthorized = false;
      if (cluster.tlsServerName) options.servername = cluster.tlsServerName;
      if (user.token) Object.assign((options.headers ??= {}), { Authorization: `Bearer ${user.token}` });
    };
  }
  const { KubeConfig } = await import("@kubernetes/client-node");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  return (options) => config.applyToHTTPSOptions(options);
}
