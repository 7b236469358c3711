/** Schemas that are files: a folder of them named by id, or one that serves a whole topic. */

import { basename, dirname, extname, join } from "node:path";
import { MiB } from "../../base/bytes.js";
import { KsegError, usageError } from "../../base/errors.js";
import { linesOf } from "../../codec/files/text.js";
import type { SchemaEntry } from "../../codec/payload/catalog.js";
import { formatNamed } from "../../codec/payload/format.js";
import { parseIfJson } from "../../codec/payload/json.js";
import type { Disk } from "../../io/disk.js";
import { readFile } from "../../io/files.js";

const MAX_FILE_BYTES = 8 * MiB;
const MAX_FOLDER_BYTES = 128 * MiB;
const MAX_FOLDER_DEPTH = 8;

const ENDINGS = [".avsc", ".proto", ".json"];
const NAMED_BY_ID = /^(?:([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(\d{1,10}))[-_.]/i;
const IMPORT = /\bimport\s+(?:(?:public|weak)\s+)?["']([^"'\n\0]+)["']/g;

export const badSchema = (file: string, problem: string, remedy: string): KsegError =>
  usageError({ code: "invalid-schema", file, problem, remedy });

const endingOf = (name: string) => extname(name).toLowerCase();
const isSchemaFile = (name: string) => ENDINGS.includes(endingOf(name)) && !name.startsWith(".");

// Avro's own parser allows comments, so people write them.
const STRING_OR_COMMENT = /"[^"\\]*(?:\\.[^"\\]*)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;

/** Avro schemas are JSON too, and are often saved as `.json`. So are a registry's answers, which hold the schema as a string. */
function schemaIn(name: string, contents: string): Pick<SchemaEntry, "format" | "text"> {
  if (endingOf(name) === ".proto") return { format: "PROTOBUF", text: contents };
  const text = contents.replace(STRING_OR_COMMENT, (it) => (it[0] === '"' ? it : it.replace(/./g, " ")));
  const json = parseIfJson(text);
  const { type, schema, schemaType, fields, symbols, values, items } = Object(json);
  if (typeof schema === "string" && type === undefined) return { format: formatNamed(schemaType), text: schema };
  const isAvro =
    typeof json === "string" || Array.isArray(json) || (fields ?? symbols ?? values) || typeof items === "string";
  return { format: isAvro || endingOf(name) === ".avsc" ? "AVRO" : "JSON", text };
}

function entryOf(disk: Disk, folder: string, name: string, path = join(folder, name)): SchemaEntry {
  try {
    const text = linesOf(readFile(disk, path, MAX_FILE_BYTES)).join("\n");
    return { ...schemaIn(name, text), file: { folder, name } };
  } catch (error) {
    if (!(error instanceof KsegError) || error.code !== "damaged") throw error;
    throw badSchema(path, error.problem, "check that it is a schema");
  }
}

export const holdsSchemaFiles = (disk: Disk, folder: string): boolean =>
  disk.list(folder).some((name) => isSchemaFile(name) && NAMED_BY_ID.test(name));

/** Files that are not named by an id, and those in folders below, are there for others to refer to. */
export function readSchemaFolder(disk: Disk, folder: string): SchemaEntry[] {
  const entries: SchemaEntry[] = [];
  const owners = new Map<number | string, SchemaEntry>();
  const seen = new Set<string>();
  let bytes = 0;
  const add = (name: string, mayHaveId: boolean) => {
    const [, guid, digits] = (mayHaveId && NAMED_BY_ID.exec(name)) || [];
    const entry = {
      ...entryOf(disk, folder, name),
      id: digits ? Number(digits) : undefined,
      guid: guid?.toLowerCase(),
    };
    const id = entry.id ?? entry.guid;
    const owner = id === undefined ? undefined : owners.get(id);
    if (owner && owner.text !== entry.text)
      throw badSchema(join(folder, name), `${owner.file?.name} has the id ${id} too`, "keep one file for each id");
    if ((bytes += entry.text.length) > MAX_FOLDER_BYTES)
      throw badSchema(
        folder,
        `it holds more than ${MAX_FOLDER_BYTES} bytes of schemas`,
        "name a folder with only schemas",
      );
    if (id !== undefined) owners.set(id, entry);
    entries.push(entry);
  };
  const walk = (prefix: string, depth: number) => {
    const directory = join(folder, prefix);
    if (seen.has(disk.realPath(directory))) return;
    seen.add(disk.realPath(directory));
    for (const name of disk.list(directory).sort()) {
      const kind = name.startsWith(".") ? undefined : disk.stat(join(directory, name))?.kind;
      if (kind === "file" && isSchemaFile(name)) add(prefix + name, depth === 0);
      if (kind === "directory" && depth < MAX_FOLDER_DEPTH) walk(`${prefix}${name}/`, depth + 1);
    }
  };
  walk("", 0);
  return entries;
}

/** The file first, and then those that it may refer to: its imports, or the `.avsc` files beside it. */
export function readSchemaFile(disk: Disk, path: string): SchemaEntry[] {
  if (disk.stat(path)?.kind !== "file") throw badSchema(path, "there is no such file", "check the path");
  if (!ENDINGS.includes(endingOf(path)))
    throw badSchema(path, "its name does not say what kind of schema it is", "end it with .avsc, .proto or .json");
  const [folder, name] = [dirname(path), basename(path)];
  const entry = entryOf(disk, folder, name);
  if (entry.format === "PROTOBUF") return withImports(disk, folder, entry);
  const isBeside = (other: string) => other !== name && endingOf(other) === ".avsc" && isSchemaFile(other);
  const others = entry.format === "AVRO" ? disk.list(folder).filter(isBeside).sort() : [];
  return [
    entry,
    ...others.flatMap((other) => (isSmallFile(disk, join(folder, other)) ? entryOf(disk, folder, other) : [])),
  ];
}

function isSmallFile(disk: Disk, path: string): boolean {
  const info = disk.stat(path);
  return info?.kind === "file" && info.size <= MAX_FILE_BYTES;
}

/** An import's path starts at the root of a source tree, which may be any folder above the file. */
function withImports(disk: Disk, folder: string, first: SchemaEntry): SchemaEntry[] {
  const roots = Array.from({ length: MAX_FOLDER_DEPTH }, (_, up) => join(folder, "../".repeat(up)));
  const entries = new Map([[first.file?.name, first]]);
  // The map grows as it is walked.
  for (const { text } of entries.values()) {
    for (const [, name] of text.matchAll(IMPORT)) {
      if (entries.has(name) || endingOf(name) !== ".proto" || name.includes("..")) continue;
      const places = [...roots.map((root) => join(root, name)), join(folder, basename(name))];
      const path = places.find((place) => isSmallFile(disk, place));
      if (path) entries.set(name, entryOf(disk, folder, name, path));
    }
  }
  return [...entries.values()];
}
