// The settings as the compiler sees them in the library's argument types, and so as an editor shows them on hover.
import { dirname, join } from "node:path";
import ts from "typescript";
import { type Described, type Form, type Group, type Key, kinds } from "./keys";
import { root } from "./markdown";

function compile(entry: string): ts.Program {
  const config = ts.readConfigFile(join(root, "tsconfig.json"), (file) => ts.sys.readFile(file)).config as object;
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
  const host = ts.createCompilerHost(options);
  // The thousands of files of the Kubernetes client and the providers have no part in an argument's type.
  const unread = /node_modules\/@(kubernetes\/|pulumi\/(?!pulumi\/))/;
  return ts.createProgram([entry], options, {
    ...host,
    getSourceFile: (file, ...rest) => (unread.test(file) ? undefined : host.getSourceFile(file, ...rest)),
  });
}

const isOwn = ({ declarations = [] }: ts.Symbol): boolean =>
  declarations.some((each) => !each.getSourceFile().fileName.includes("/node_modules/"));

/** What `components/` exports. */
export class Library {
  private readonly entry = join(root, "components/index.ts");
  private readonly program = compile(this.entry);
  private readonly checker = this.program.getTypeChecker();

  /** The names of the exported argument types. */
  get argumentTypes(): string[] {
    return this.exportsOf(this.entry).flatMap(({ name }) => (name.endsWith("Args") ? name : []));
  }

  keysOf(typeName: string): readonly Key[] {
    return this.groupOf(this.exportedType(typeName)).keys;
  }

  outputsOf(className: string): Described[] {
    return this.exportedType(className)
      .getProperties()
      .filter((member) => member.flags & ts.SymbolFlags.Property && isOwn(member))
      .map((member) => this.describe(member));
  }

  /** The comment on `NAMEShape` in the plugin's `settings.ts`. */
  introductionTo(plugin: string): string {
    const file = join(dirname(this.entry), plugin, "settings.ts");
    return this.describe(this.exported(file, `${plugin}Shape`)).meaning;
  }

  private exportsOf(file: string): ts.Symbol[] {
    const source = this.program.getSourceFile(file);
    const module = source && this.checker.getSymbolAtLocation(source);
    return module ? this.checker.getExportsOfModule(module) : [];
  }

  private exported(file: string, name: string): ts.Symbol {
    const symbol = this.exportsOf(file).find((each) => each.name === name);
    if (!symbol) throw new Error(`${file} does not export ${name}.`);
    return symbol;
  }

  private exportedType(name: string): ts.Type {
    return this.checker.getDeclaredTypeOfSymbol(this.checker.getAliasedSymbol(this.exported(this.entry, name)));
  }

  private describe(symbol: ts.Symbol): Described {
    const comment = ts.displayPartsToString(symbol.getDocumentationComment(this.checker));
    const [meaning = "", fallback] = comment.replace(/(?<!\n)\n(?!\n)/g, " ").split(/(?:^| )Default: /);
    return { name: symbol.name, meaning, fallback: fallback?.replace(/\.$/, "") };
  }

  private groupOf(type: ts.Type): Group {
    const position = ({ declarations: [first] = [] }: ts.Symbol): string =>
      `${first?.getSourceFile().fileName ?? ""}:${String(first?.pos).padStart(6, "0")}`;
    // The compiler's own order depends on what it happened to resolve first.
    const members = type.getProperties().toSorted((a, b) => (position(a) < position(b) ? -1 : 1));
    const keys = members.map((member) => ({
      ...this.describe(member),
      required: !(member.flags & ts.SymbolFlags.Optional),
      forms: this.formsOf(this.checker.getTypeOfSymbol(member), member.name),
    }));
    return { kind: "group", id: members.map(position).join(), keys: keys.sort((a, b) => +b.required - +a.required) };
  }

  private formsOf(type: ts.Type, key: string): Form[] {
    const forms = (type.isUnion() ? type.types : [type]).flatMap((each) => this.formOf(each, key) ?? []);
    const distinct = new Map(forms.map((form) => [JSON.stringify(form), form]));
    return [...distinct.values()].sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
  }

  private formOf(type: ts.Type, key: string): Form | undefined {
    const { checker } = this;
    const name = checker.typeToString(type);
    if (type.flags & ts.TypeFlags.Undefined) return undefined;
    if (type.flags & ts.TypeFlags.Unknown) return { kind: "anything" };
    if (type.flags & ts.TypeFlags.String) return { kind: "text" };
    if (type.flags & ts.TypeFlags.Number) return { kind: "number" };
    if (type.flags & ts.TypeFlags.BooleanLiteral) return { kind: "boolean" };
    if (type.isStringLiteral()) return { kind: "word", word: type.value };
    if (name === "`${number}%`") return { kind: "share" };
    // Only a credential may be an Output.
    if (/^(Promise|Output(Instance)?)</.test(name)) return { kind: "secret" };
    const items = checker.isArrayType(type) && type.getNumberIndexType();
    if (items) return { kind: "list", of: this.formsOf(items, key) };
    const values = type.getStringIndexType();
    if (values) return { kind: "map", of: this.formsOf(values, key) };
    if (type.getProperties().some(isOwn)) return this.groupOf(type);
    throw new Error(`The reference has no words for ${name}, the type of ${key}.`);
  }
}
