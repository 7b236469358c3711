/** Reads a `.proto` file and its imports into protobufjs's reflection objects. Nothing here generates code. */

import type { Root, Type } from "protobufjs";
import { MalformedError, messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { type NamedText, quoted } from "./format.js";
import { builtInFile, bundledTypes, protobuf } from "./protobuf-builtins.js";

/** A message and those declared in it, in the order that a record's message indexes count. */
export interface Outline {
  readonly name: string;
  readonly nestedType: readonly Outline[];
}

interface ProtoFile {
  readonly package?: string;
  readonly dependency: readonly string[];
  readonly messageType: readonly Outline[];
}

export interface ProtoSchema {
  readonly root: Root;
  readonly file: ProtoFile;
}

export function parseProto(text: string, references: readonly NamedText[]): ProtoSchema {
  const root = new (protobuf().Root)();
  const file = addFile(root, text);
  const added = new Set([text]);
  const imports = new Set(file.dependency);
  const missing: string[] = [];
  // The set grows as it is walked.
  for (const name of imports) {
    const bundled = bundledTypes(name);
    if (bundled) addBundled(root, bundled);
    const found = bundled ? undefined : (builtInFile(name) ?? findImport(name, references));
    if (!bundled && !found) missing.push(name);
    if (!found || added.has(found.text)) continue;
    added.add(found.text);
    for (const next of addFile(root, found.text).dependency) imports.add(next);
  }
  try {
    // An import that serves only options, such as a validator's, need not be there.
    return { root: root.resolveAll() as Root, file };
  } catch (error) {
    if (missing.length === 0) throw error;
    throw new MalformedError(`the import ${missing.map(quoted).join(" or ")} is missing: ${messageOf(error)}`);
  }
}

function addBundled(root: Root, { nested }: import("protobufjs").INamespace): void {
  const types = Object(nested).google.nested.protobuf.nested;
  const target = root.define("google.protobuf");
  // Several of them hold a copy of the same type.
  target.addJSON(Object.fromEntries(Object.entries<object>(types).filter(([name]) => !target.get(name))));
}

const findImport = (name: string, references: readonly NamedText[]) =>
  references.find((it) => it.name === name) ??
  references.find((it) => name.endsWith(`/${it.name}`) || it.name.endsWith(`/${name}`));

/** Some clients register a compiled descriptor, in base64, in place of the text. */
const addFile = (root: Root, text: string): ProtoFile =>
  /^[A-Za-z0-9+/]+={0,2}$/.test(text.trim()) ? addDescriptor(root, text) : addText(root, text);

function addText(root: Root, text: string): ProtoFile {
  const { parse, Type } = protobuf();
  // On its own first, since a package may span files.
  const alone = parse(text, { keepCase: true });
  parse(text, root, { keepCase: true });
  const outlineOf = ({ nestedArray }: Pick<Type, "nestedArray">): Outline[] =>
    nestedArray.flatMap((it) => (it instanceof Type ? [{ name: it.name, nestedType: outlineOf(it) }] : []));
  return {
    package: alone.package,
    dependency: [...(alone.imports ?? []), ...(alone.weakImports ?? [])],
    messageType: outlineOf(alone.package ? alone.root.define(alone.package) : alone.root),
  };
}

interface Descriptor extends ProtoFile {
  readonly syntax: string;
  readonly enumType: readonly object[];
  readonly options?: { readonly features?: object };
}

/** What loading the extension adds to `Type` and `Enum`. */
interface Describable {
  fromDescriptor(descriptor: object, context: object): Type;
}

const descriptors = lazyModule<{ FileDescriptorProto: Type }>("protobufjs/ext/descriptor.js");

function addDescriptor(root: Root, text: string): ProtoFile {
  const file = descriptors().FileDescriptorProto.decode(Buffer.from(text, "base64")) as unknown as Descriptor;
  const { Type, Enum } = protobuf() as unknown as Record<"Type" | "Enum", Describable>;
  const edition = file.syntax === "editions" ? "2023" : file.syntax;
  const context = { edition, keepCase: true };
  const target = file.package ? root.define(file.package) : root;
  for (const message of file.messageType) target.add(Type.fromDescriptor(message, context));
  for (const enumeration of file.enumType) target.add(Enum.fromDescriptor(enumeration, context));
  return file;
}

/** The message that a record's indexes lead to, or that has this name. */
export function messageAt({ root, file }: ProtoSchema, choice: readonly number[] | string): Type {
  const prefix = file.package ? [file.package] : [];
  const names: string[] = [];
  let level = file.messageType;
  if (level.length === 0) throw new MalformedError("it declares no message");
  for (const index of typeof choice === "string" ? [] : choice) {
    if (!level[index]) throw new MalformedError(`it has no message at index ${quoted(choice)}`);
    names.push(level[index].name);
    level = level[index].nestedType;
  }
  const paths = typeof choice === "string" ? [[...prefix, choice], [choice]] : [[...prefix, ...names]];
  const found = paths.map((path) => messageNamed(root, path.join("."))).find(Boolean);
  if (!found) throw new MalformedError(`it has no message ${quoted(paths[0].join("."))}`);
  return found;
}

export function messageNamed(root: Root, fullName: string): Type | undefined {
  const { Namespace, Type } = protobuf();
  let found: unknown = root;
  for (const name of fullName.split(".")) found = found instanceof Namespace ? found.get(name) : undefined;
  return found instanceof Type ? found : undefined;
}
