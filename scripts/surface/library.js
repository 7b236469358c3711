// The library as its users' compilers see it, read from the declarations in dist.
import { fileURLToPath } from "node:url";
import { API, SignatureKind, SymbolFlags, TypeFormatFlags } from "typescript/sync";

const DIST = fileURLToPath(new URL("../../dist/", import.meta.url));
const WHOLE = TypeFormatFlags.NoTruncation | TypeFormatFlags.UseAliasDefinedOutsideCurrentScope;
const NAMED = SymbolFlags.Interface | SymbolFlags.Class | SymbolFlags.TypeAlias;

const isOurs = (symbol) => symbol?.declarations.some(({ path }) => path.toLowerCase().startsWith(DIST.toLowerCase()));
const indented = (lines) => lines.map((line) => `\n  ${line}`).join("");

/**
 * `{ name, text, isExported, isInCodec, isInText, isDocumented }` for each export of `kseg`, `kseg/codec` or `kseg/text`,
 * and for each type that can be reached from one.
 */
export function libraryEntries() {
  const api = new API();
  try {
    const entries = [`${DIST}index.d.ts`, `${DIST}codec/index.d.ts`, `${DIST}text.d.ts`];
    const program = api.createProgram(entries, { strict: true, types: ["node"] });
    const { checker } = program.getProject();
    const [main, codec, text] = entries.map((entry) =>
      checker
        .getExportsOfModule(checker.getSymbolOfSourceFile(entry))
        .map((symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)),
    );
    const printer = new DeclarationPrinter(checker, [...main, ...codec, ...text]);
    // The set grows while it is read.
    return Array.from(printer.reached, (symbol) => ({
      name: symbol.name,
      text: printer.print(symbol),
      isExported: main.includes(symbol),
      isInCodec: codec.includes(symbol),
      isInText: text.includes(symbol),
      isDocumented: checker.getDocumentationCommentOfSymbol(symbol) !== "",
    })).sort((a, b) => a.name.localeCompare(b.name, "en"));
  } finally {
    api.close();
  }
}

class DeclarationPrinter {
  constructor(checker, exported) {
    this.checker = checker;
    this.reached = new Set(exported);
  }

  print(symbol) {
    const { checker } = this;
    if (!(symbol.flags & NAMED)) {
      // Each overload gets a line, so that adding one changes none.
      const text = this.name(checker.getTypeOfSymbol(symbol), true);
      const overloads = /^\{ \(/.test(text) ? text.slice(2, -3).split(/; (?=\()/) : undefined;
      const lines = overloads?.map((one) => one.replace(/^(.*)\): /, "$1) => ")) ?? [text];
      return lines.map((line) => `${symbol.name}: ${line}`).join("\n");
    }
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    if (symbol.flags & SymbolFlags.TypeAlias) {
      const choices = type.isUnionType() ? type.getTypes() : [type];
      return `type ${symbol.name} =${indented(choices.map((choice) => this.name(choice, choice === type)).sort())}`;
    }
    const bases = checker.getBaseTypes(type).map((base) => this.name(base));
    const members = checker.getPropertiesOfType(type).filter((member) => member.getParent() === symbol);
    const head = `${symbol.flags & SymbolFlags.Class ? "class" : "interface"} ${checker.typeToString(type)}`;
    const lines = members.map((member) => {
      const mark = member.flags & SymbolFlags.Optional ? "?" : "";
      const text = this.name(checker.getTypeOfSymbol(member));
      return `${member.name}${mark}: ${mark ? text.replace(/ \| undefined$/, "") : text}`;
    });
    return head + (bases.length > 0 ? ` extends ${bases.join(", ")}` : "") + indented(lines.sort());
  }

  name(type, isSpelledOut = false) {
    this.reach(type, isSpelledOut);
    const flags = WHOLE | (isSpelledOut ? TypeFormatFlags.InTypeAlias : 0);
    return this.checker.typeToString(type, undefined, flags).replaceAll("readonly ", (word, at, text) => {
      return /^\w+\??:/.test(text.slice(at + word.length)) ? "" : word;
    });
  }

  /** Notes each of our named types that the text of `type` mentions. */
  reach(type, isSpelledOut) {
    const { checker } = this;
    const alias = isSpelledOut ? undefined : type.getAliasSymbol();
    const symbol = alias ?? type.getSymbol();
    const isNamed = Boolean(symbol?.flags & NAMED);
    if (isNamed && isOurs(symbol)) this.reached.add(symbol);

    let parts = [];
    if (alias) parts = type.getAliasTypeArguments();
    else if (type.isUnionType() || type.isIntersectionType()) parts = type.getTypes();
    else if (type.isTypeReference()) parts = checker.getTypeArguments(type).filter((part) => !part.isTypeParameter());
    else if (type.isObjectType() && !isNamed) {
      const signatures = checker.getSignaturesOfType(type, SignatureKind.Call);
      const symbols = [...checker.getPropertiesOfType(type), ...signatures.flatMap((each) => each.getParameters())];
      parts = [
        ...symbols.map((each) => checker.getTypeOfSymbol(each)),
        ...signatures.map((each) => each.getReturnType()),
      ];
    }
    for (const part of parts) this.reach(part, false);
  }
}
