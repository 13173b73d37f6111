import { isMap } from "../../../cluster/json";
import { Invalid, type Reader, text } from "./values";

/** Flags' values by their names, which have no leading dashes. */
export type Flags = Readonly<Record<string, string>>;

export type FlagsArgs = Readonly<Record<string, string | number | boolean>> | readonly string[];

function split(word: unknown): [string, string] {
  const [name = "", ...rest] = text(word).split("=");
  return [name, rest.length > 0 ? rest.join("=") : "true"];
}

/**
 * Takes a map, or a list of `--name=value`.
 * @param reserved The flags that Weft sets, each with what to use instead.
 */
export function flags(reserved: Flags): Reader<Flags> {
  const flag = ([given, value]: [string, unknown]): [string, string] => {
    const name = given.trim().replace(/^-+/, "");
    const written = value ?? "";
    const isSingle = typeof written === "string" || typeof written === "number" || typeof written === "boolean";
    if (!/^[a-z][\w-]*$/i.test(name) || !isSingle) {
      throw new Invalid(`"${given}" is not a flag with one value.`, "Write it like {v: 2}.");
    }
    if (Object.hasOwn(reserved, name)) throw new Invalid(`Weft sets --${name} itself.`, reserved[name] ?? "");
    return [name, String(written).trim()];
  };
  return (value) => Object.fromEntries((isMap(value) ? Object.entries(value) : [value].flat().map(split)).map(flag));
}
