// The variables of one host. The only Jinja that is evaluated is `{{ name }}`.
import { dirname, resolve } from "node:path";
import { isMap, valueAt } from "../../../cluster/json";
import { isBlank } from "../../../components/core/config/section";
import type { Variables } from "../ansible/inventory";
import { type Found, secretName } from "../draft";
import { type Entry, encrypted, sourceOf } from "../files/entry";
import { isDamaged, notUtf8 } from "../files/text";
import { byDefault, defaults } from "./defaults";

/** A variable that is set, to something that only Ansible can work out. */
export interface Unknown {
  readonly source: string;
  readonly reason: string;
}

class Unevaluable extends Error {}

const reference = /\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}/g;
const limits = { references: 200, characters: 65_536 };

export class Scope {
  private references = 0;

  constructor(
    readonly host: string,
    readonly layers: readonly Variables[],
    private readonly inventoryFile: string,
  ) {}

  entry(name: string): Entry | undefined {
    return this.layers.find((layer) => layer.has(name))?.get(name);
  }

  /** Undefined if the variable is blank, or neither the inventory nor Kubespray sets it. */
  evaluate(name: string): Found | Unknown | undefined {
    const entry = this.entry(name);
    const source = entry ? sourceOf(entry) : byDefault;
    this.references = 0;
    try {
      const value = this.expand(entry ? entry.value : defaults.get(name));
      if (isDamaged(value)) throw new Unevaluable(`it ${notUtf8}`);
      return isBlank(value) ? undefined : { value, source };
    } catch (error) {
      if (!(error instanceof Unevaluable)) throw error;
      return { source: entry ? source : `${byDefault} (${name})`, reason: error.message };
    }
  }

  private builtIn(name: string): unknown {
    if (name === "inventory_hostname") return this.host;
    if (name === "inventory_hostname_short") return this.host.split(".")[0];
    return name === "inventory_dir" ? resolve(dirname(this.inventoryFile)) : defaults.get(name);
  }

  private follow(path: string): unknown {
    const [name = "", ...keys] = path.split(".");
    if (secretName.test(path)) throw new Unevaluable(`it refers to ${path}, which may be a secret`);
    if (++this.references > limits.references) throw new Unevaluable("its references do not end");
    const entry = this.entry(name);
    const value = valueAt(this.expand(entry?.value ?? this.builtIn(name)), keys);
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
