// The value of a variable in an INI inventory: a Python literal if it is one, and otherwise text.

const token = /\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[[\]{}(),:]|[\w.+-]+)/gy;
const integer = /^[-+]?(0+|[1-9](_?\d)*|0x[\da-f]+|0o[0-7]+|0b[01]+)$/i;
const fraction = /^[-+]?((\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+)$/i;
const constants = new Map([
  ["True", true],
  ["False", false],
  ["None", null],
]);
const escapes: Readonly<Record<string, string>> = { n: "\n", t: "\t", r: "\r" };
const maxLength = 10_000;

class NoLiteral extends Error {}

function simple(word: string): unknown {
  if (/^["']/.test(word)) return word.slice(1, -1).replace(/\\([\\'"ntr])/g, (_, it: string) => escapes[it] ?? it);
  if (constants.has(word)) return constants.get(word);
  if (!integer.test(word) && !fraction.test(word)) throw new NoLiteral();
  return Number(word.replace(/^[-+]|_/g, "")) * (word.startsWith("-") ? -1 : 1);
}

function series<T>(tokens: string[], end: string | undefined, item: (tokens: string[]) => T): T[] {
  const items: T[] = [];
  while (tokens[0] !== end) {
    items.push(item(tokens));
    if (tokens[0] !== end && tokens.shift() !== ",") throw new NoLiteral();
  }
  tokens.shift();
  return items;
}

/** Without a comma, brackets only group. */
function tuple(tokens: string[], end: string | undefined): unknown {
  let commas = 0;
  const items = series(tokens, end, () => {
    const item = value(tokens);
    if (tokens[0] === ",") commas++;
    return item;
  });
  return items.length === 1 && commas === 0 ? items[0] : items;
}

function pair(tokens: string[]): [string, unknown] {
  const key = value(tokens);
  if (tokens.shift() !== ":") throw new NoLiteral();
  return [String(key), value(tokens)];
}

function value(tokens: string[]): unknown {
  const word = tokens.shift() ?? "";
  if (word === "[") return series(tokens, "]", value);
  if (word === "(") return tuple(tokens, ")");
  return word === "{" ? Object.fromEntries(series(tokens, "}", pair)) : simple(word);
}

export function literal(text: string): unknown {
  const matches = text.length > maxLength ? [] : [...text.matchAll(token)];
  if (text === "" || matches.map(([whole]) => whole).join("") !== text.trimEnd()) return text;
  const tokens = matches.map(([, word = ""]) => word);
  try {
    return tuple(tokens, undefined);
  } catch (error) {
    if (error instanceof NoLiteral || error instanceof RangeError) return text;
    throw error;
  }
}
