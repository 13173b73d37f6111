// The library's types, written out. The declarations that `tsc` emits import the types of zod and of the Kubernetes
// client, which are slow to load, need compiler options, and are too new for the TypeScript inside Pulumi's SDK.
import ts from "typescript";

function isFrom(folder: string, symbol: ts.Symbol | undefined): boolean {
  return symbol?.declarations?.some((each) => each.getSourceFile().fileName.includes(folder)) ?? false;
}

const isFromPulumi = (symbol: ts.Symbol | undefined): boolean => isFrom("/@pulumi/pulumi/", symbol);

class Writer {
  /** The exported types, which others mention by name. */
  private readonly names = new Map<ts.Type, string>();

  constructor(
    private readonly checker: ts.TypeChecker,
    exported: readonly ts.Symbol[],
  ) {
    const types = exported.filter(({ flags }) => flags & ts.SymbolFlags.Type);
    for (const symbol of types) this.names.set(checker.getDeclaredTypeOfSymbol(symbol), symbol.name);
  }

  declaration(symbol: ts.Symbol): string {
    const [call] = this.checker.getTypeOfSymbol(symbol).getCallSignatures();
    if (call) {
      const parameters = call.getParameters().map((each) => this.member(each).replace(/;$/, ""));
      return `${this.comment(symbol)}export declare function ${symbol.name}(${parameters.join()}): ${this.mention(call.getReturnType())};`;
    }
    const type = this.checker.getDeclaredTypeOfSymbol(symbol);
    const body = type.isClass() ? this.component(symbol, type) : `type ${symbol.name} = ${this.structure(type)};`;
    return `${this.comment(symbol)}export ${body}`;
  }

  /** A component's constructor and outputs. Static members, such as `plugin`, are internal and left out. */
  private component(symbol: ts.Symbol, type: ts.Type): string {
    const [signature] = this.checker.getTypeOfSymbol(symbol).getConstructSignatures();
    // A declaration file cannot hold a default value.
    const parameters = signature
      ?.getDeclaration()
      .parameters.map((each) => each.getText().replace(/:(.*) = .*/s, "?:$1"));
    const outputs = type.getProperties().filter((each) => each.flags & ts.SymbolFlags.Property && !isFromPulumi(each));
    return `declare class ${symbol.name} extends pulumi.ComponentResource {
      ${outputs.map((each) => this.member(each, "readonly ")).join("\n")}
      constructor(${parameters?.join(", ") ?? ""});
    }`;
  }

  private comment(symbol: ts.Symbol): string {
    const text = ts.displayPartsToString(symbol.getDocumentationComment(this.checker)).replaceAll("*/", "*\\/");
    if (text.includes("\n")) return `/**\n${text.replace(/^/gm, " * ")}\n */\n`;
    return text && `/** ${text} */\n`;
  }

  private member(symbol: ts.Symbol, modifier = ""): string {
    const name = `${symbol.name}${symbol.flags & ts.SymbolFlags.Optional ? "?" : ""}`;
    return `${this.comment(symbol)}${modifier}${name}: ${this.mention(this.checker.getTypeOfSymbol(symbol))};`;
  }

  private mention(type: ts.Type): string {
    return this.names.get(type) ?? this.structure(type);
  }

  private union({ types }: ts.UnionType): string {
    const members = new Set(types.map((each) => this.mention(each)));
    if (members.delete("undefined")) members.add("undefined");
    return [...members]
      .join(" | ")
      .replace("false | true", "boolean")
      .replace("string | Promise<string> | pulumi.OutputInstance<string>", "pulumi.Input<string>");
  }

  private structure(type: ts.Type): string {
    const { checker } = this;
    const applied = (name: string, parameters: readonly ts.Type[]): string =>
      `${name}<${parameters.map((each) => this.mention(each)).join(", ")}>`;
    if (type.aliasSymbol && isFromPulumi(type.aliasSymbol)) {
      return applied(`pulumi.${type.aliasSymbol.name}`, type.aliasTypeArguments ?? []);
    }
    if (type.isUnion()) return this.union(type);
    // TypeScript 3.8 has no template types.
    if (type.flags & ts.TypeFlags.TemplateLiteral) return "string";
    if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return checker.typeToString(type);

    const symbol = type.getSymbol();
    if (symbol && (isFromPulumi(symbol) || checker.isArrayType(type) || symbol.name === "Promise")) {
      const name = `${isFromPulumi(symbol) ? "pulumi." : ""}${symbol.name}`;
      return applied(name, checker.getTypeArguments(type as ts.TypeReference));
    }
    if (type.getCallSignatures().length > 0) throw new Error(`Cannot write out ${checker.typeToString(type)}.`);
    const values = type.getStringIndexType();
    const members = type.getProperties().map((each) => this.member(each));
    return `{\n${[...(values ? [`[key: string]: ${this.mention(values)};`] : []), ...members].join("\n")}\n}`;
  }
}

/** A declaration file for what `entry` exports, which imports only Pulumi's SDK. */
export function declarationsOf(program: ts.Program, entry: string): string {
  const checker = program.getTypeChecker();
  const source = program.getSourceFile(entry);
  const module = source && checker.getSymbolAtLocation(source);
  if (!module) throw new Error(`${entry} is not a module.`);
  const exported = checker.getExportsOfModule(module).map((each) => checker.getAliasedSymbol(each));
  const writer = new Writer(checker, exported);
  return ['import * as pulumi from "@pulumi/pulumi";', ...exported.map((each) => writer.declaration(each))].join(
    "\n\n",
  );
}
