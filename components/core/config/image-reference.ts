// Image names, read as container runtimes read them.

export interface Reference {
  readonly host: string;
  readonly path: string;
  readonly tag?: string | undefined;
  readonly digest?: string | undefined;
}

const defaultHost = "docker.io";

/** Anything else at the start of a name is an account at Docker Hub. */
export function isRegistryHost(part: string): boolean {
  return /[.:]/.test(part) || part === "localhost";
}

export function parseReference(image: string): Reference {
  const [tagged = "", digest] = image.split("@");
  const [, name = tagged, tag] = /^(.*):([^:/]+)$/.exec(tagged) ?? [];
  const [first = "", ...rest] = name.split("/");
  const [given, path] = rest.length > 0 && isRegistryHost(first) ? [first, rest.join("/")] : [defaultHost, name];
  const host = given.toLowerCase().replace(/^index\.(?=docker\.io$)/, "");
  return { host, path: host === defaultHost && !path.includes("/") ? `library/${path}` : path, tag, digest };
}

export function repositoryOf({ host, path }: Reference): string {
  return `${host}/${path}`;
}

export function nameOf(reference: Reference): string {
  const { tag, digest } = reference;
  return `${repositoryOf(reference)}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`;
}
