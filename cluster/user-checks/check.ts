// The user's own checks, as the plain JSON that a step is given.

interface Named {
  /** Unique, and safe to show. */
  readonly name: string;
  /** How long the check is retried. */
  readonly timeoutSeconds: number;
}

export interface HttpAccess {
  readonly headers?: Readonly<Record<string, string>>;
  readonly user?: string;
  readonly password?: string;
  readonly token?: string;
  /** PEM text, trusted in place of the usual CAs. */
  readonly caCert?: string;
}

export interface UrlCheck extends Named, HttpAccess {
  readonly kind: "url";
  readonly url: string;
  /** Unset for any 2xx. */
  readonly status?: readonly number[];
}

export interface PrometheusCheck extends Named, HttpAccess {
  readonly kind: "prometheus";
  /** The server's URL, without the API's path. */
  readonly url: string;
  readonly query: string;
}

export interface CommandCheck extends Named {
  readonly kind: "command";
  readonly command: string;
  readonly env?: Readonly<Record<string, string>>;
}

export type UserCheck = UrlCheck | PrometheusCheck | CommandCheck;

export interface Attempt {
  /** Aborts when the check's time is up, or the run is interrupted. */
  readonly signal: AbortSignal;
  /** Makes text from a server or a command safe to show. No such text may reach a reason in any other way. */
  readonly quote: (text: string) => string;
}
