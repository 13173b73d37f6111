// A registry that can only be pulled from, and only with a login. It serves the blobs of a containerd store.
// Usage: registry.ts OPTIONS.json
import { appendFileSync, createReadStream, existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

export interface RegistryOptions {
  address: string;
  port: number;
  /** `user:password`. */
  login: string;
  blobs: string;
  /** The manifest's digest for each `repository:tag` or `repository@digest` that it has. */
  manifests: Record<string, string>;
  /** Gets the name of each manifest that is served. */
  log: string;
}

const options: RegistryOptions = JSON.parse(readFileSync(process.argv[2]!, "utf8"));

function digestOf(repository: string, kind: string, reference: string) {
  const own = Object.entries(options.manifests).filter(([name]) => name.split(/[:@]/)[0] === repository);
  if (own.length === 0) return undefined;
  if (kind === "blobs") return reference;
  return own.find(([name, digest]) => digest === reference || name === `${repository}:${reference}`)?.[1];
}

createServer(({ method, url = "", headers }, response) => {
  if (headers.authorization !== `Basic ${btoa(options.login)}`) {
    response.writeHead(401, { "WWW-Authenticate": 'Basic realm="lab"' }).end();
    return;
  }
  const [, repository = "", kind = "", reference = ""] = /^\/v2\/(.+)\/(manifests|blobs)\/([\w.:-]+)/.exec(url) ?? [];
  const digest = digestOf(repository, kind, reference);
  const file = digest && join(options.blobs, digest.replace(":", "/"));
  if (!file || !existsSync(file)) {
    response.writeHead(404).end();
    return;
  }
  if (kind === "manifests") appendFileSync(options.log, `${repository}@${digest}\n`);
  response.writeHead(200, {
    "Content-Type": kind === "blobs" ? "application/octet-stream" : JSON.parse(readFileSync(file, "utf8")).mediaType,
    "Content-Length": statSync(file).size,
    "Docker-Content-Digest": digest,
  });
  if (method === "HEAD") response.end();
  else createReadStream(file).pipe(response);
}).listen(options.port, options.address, () => console.log("listening"));
