// The variables of one host. The only Jinja that is evaluated is `{{ name }}`.
import { isMap, valueAt } from "../../../cluster/json";
import type { Variables } from "../ansible/inventory";
import { type Found, secretName } from "../draft";
import { type Entry, encrypted, sourceOf } from "../files/entry";
import { isDamaged, notUtf8 } from "../files/text";
import { unlessOff } from "../switched-off";
import { byDefault, defaults } from "./defaults";
import { kindOf, takesWords } from "./kinds";

/** A variable that is set, to something that only Ansible can work out. */
export interface Unknown {
  readonly source: string;
  readonly reason: string;
}

class Unevaluable extends Error {}

const reference = /\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}/g;
const limits = { references: 200, characters: 65_536 };
const constants = new Map(Object.entries({ true: true, false: false, none: null, omit: null }));

export class Scope {
  private references = 0;

  constructor(
    readonly host: string,
    readonly layers: readonly Variables[],
    /** Ansible's `inventory_dir`, which a listing does not tell. */
    private readonly folder: string | undefined,
  ) {}

  /** The variable as the inventory has it, even if it is switched off. */
  written(name: string): Entry | undefined {
    return this.layers.find((layer) => layer.has(name))?.get(name);
  }

  /** Undefined if the variable is switched off, which also hides what a weaker group gives it. */
  entry(name: string): Entry | undefined {
    return this.given(name) && this.written(name);
  }

  /** The inventory's value, or else Kubespray's default. */
  evaluate(name: string): Found | Unknown | undefined {
    return this.given(name) ?? this.resolve(name, defaults.get(name), byDefault);
  }

  private given(name: string): Found | Unknown | undefined {
    const entry = this.written(name);
    return entry && this.resolve(name, entry.value, sourceOf(entry));
  }

  private resolve(name: string, written: unknown, source: string): Found | Unknown | undefined {
    this.references = 0;
    try {
      const value = unlessOff(this.expand(written), kindOf(name));
      if (isDamaged(value)) throw new Unevaluable(`it ${notUtf8}`);
      if (value === undefined) return undefined;
      const isUnclear = kindOf(name) === "boolean" && typeof value !== "boolean" && !takesWords.test(name);
      if (isUnclear) throw new Unevaluable("it is neither true nor false");
      return { value, source };
    } catch (error) {
      if (!(error instanceof Unevaluable)) throw error;
      return { source: source === byDefault ? `${byDefault} (${name})` : source, reason: error.message };
    }
  }

  private builtIn(name: string): unknown {
    if (name === "inventory_hostname") return this.host;
    if (name === "inventory_hostname_short") return this.host.split(".")[0];
    // examples/kubespray-groups.yml sets this variable.
    if (name === "inventory_dir") return this.written("weft_inventory_dir")?.value ?? this.folder;
    return defaults.has(name) ? defaults.get(name) : constants.get(name.toLowerCase());
  }

  private follow(path: string): unknown {
    const [name = "", ...keys] = path.split(".");
    if (secretName.test(path)) throw new Unevaluable(`it refers to ${path}, which may be a secret`);
    if (++this.references > limits.references) throw new Unevaluable("its references do not end");
    const entry = this.written(name);
    const given = this.expand(entry?.value);
    const isDefault = !entry || (defaults.has(name) && unlessOff(given, kindOf(name)) === undefined);
    const value = valueAt(isDefault ? this.expand(this.builtIn(name)) : given, keys);
    if (value === undefined) throw new Unevaluable(`it refers to ${path}, which the inventory does not set`);
    if (entry && isDamaged(value)) throw new Unevaluable(`it refers to ${sourceOf(entry)}, which ${notUtf8}`);
    return value;
  }

  private expand(value: unknown): unknown {
    if (value === encrypted) throw new Unevaluable("it is encrypted");
    if (Array.isArray(value)) return value.map((item) => this.expand(item));
    if (isMap(value)) return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, this.expand(it)]));
    if (typeof value !== "string") return value;
    if (/\{[{%#]/.test(value.replace(reference, ""))) throw new Unevaluable("it is a Jinja template");

    const parts = value.trim().split(reference);
    if (parts.length === 3 && parts[0] === "" && parts[2] === "") return this.follow(parts[1] ?? "");
    const text = parts.map((part, index) => (index % 2 === 0 ? part : this.asText(part))).join("");
    if (text.length > limits.characters) throw new Unevaluable("it is too long");
    return text;
  }

  private asText(path: string): string {
    const value = this.follow(path);
    if (typeof value === "string" || typeof value === "number") return String(value);
    throw new Unevaluable(`it puts ${path} inside text`);
  }
}
