// Takes credentials out of text that is about to be shown.

/** What Pulumi shows in place of a secret. */
const mask = "[secret]";

/** A shorter secret also occurs inside ordinary words and numbers, so only a whole word counts. */
const shortestAnywhere = 4;

/** Masks the login and query of a URL or image. A password may hold any character, so it ends at the last `@`. */
export function withoutLogin(value: string): string {
  return value
    .replace(/(:\/\/).*@(?!sha\d+:)/s, `$1${mask}@`)
    .replace(/^(?!.*:\/\/)[^:@]*:.*@(?!sha\d+:)/s, `${mask}@`)
    .replace(/(:\/\/[^?]*\?).+/s, `$1${mask}`);
}

/** Masks the logins of URLs in prose, where a URL ends at a space or a quote. */
export function withoutUrlLogins(text: string): string {
  return text.replace(/:\/\/[^\s"]+/g, withoutLogin);
}

function offsetsOf(secret: string, text: string): number[] {
  const offsets: number[] = [];
  for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
    const neighbours = text.charAt(at - 1) + text.charAt(at + secret.length);
    if (secret.length >= shortestAnywhere || !/[a-z\d]/i.test(neighbours)) offsets.push(at);
  }
  return offsets;
}

/** Finds all secrets before it masks any, or part of an overlapping secret would stay visible. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  const hidden = new Uint8Array(text.length);
  for (const secret of secrets.filter(Boolean)) {
    for (const at of offsetsOf(secret, text)) hidden.fill(1, at, at + secret.length);
  }
  return text
    .split("")
    .map((character, at) => (hidden[at] ? (hidden[at - 1] ? "" : mask) : character))
    .join("");
}
