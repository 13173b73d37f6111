// Takes credentials out of text that is about to be shown.

/** What Pulumi shows in place of a secret. */
const mask = "[secret]";

/** Below this length a value is found inside ordinary words and numbers, so only a whole word counts. */
const shortestAnywhere = 4;

/** For one value. A password may hold any character, so all up to the last `@` goes, unless that starts a digest. */
export function withoutLogin(value: string): string {
  return value
    .replace(/(:\/\/).*@(?!sha\d+:)/s, `$1${mask}@`)
    .replace(/^(?!.*:\/\/)[^:@]*:.*@(?!sha\d+:)/s, `${mask}@`)
    .replace(/(:\/\/[^?]*\?).+/s, `$1${mask}`);
}

/** For prose, in which a URL ends at a space or a quote. */
export function withoutUrlLogins(text: string): string {
  return text.replace(/:\/\/[^\s"]+/g, withoutLogin);
}

function placesOf(secret: string, text: string): number[] {
  const places: number[] = [];
  for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + 1)) {
    const neighbours = text.charAt(at - 1) + text.charAt(at + secret.length);
    if (secret.length >= shortestAnywhere || !/[a-z\d]/i.test(neighbours)) places.push(at);
  }
  return places;
}

/** All are found before any is replaced, or of two that overlap a part would stay. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  const hidden = new Uint8Array(text.length);
  for (const secret of secrets.filter(Boolean)) {
    for (const at of placesOf(secret, text)) hidden.fill(1, at, at + secret.length);
  }
  return text
    .split("")
    .map((character, at) => (hidden[at] ? (hidden[at - 1] ? "" : mask) : character))
    .join("");
}
