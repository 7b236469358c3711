/** Reads all the schemas that the options name into one set. */

import { KsegError } from "../../base/errors.js";
import { locateTarget, openTargetLog, partitionsOfTopic } from "../../cluster/locate.js";
import { SCHEMAS_TOPIC } from "../../codec/files/names.js";
import { Catalog, type SchemaList, type SchemaSet, schemaSetOf } from "../../codec/payload/catalog.js";
import type { Context } from "../../io/context.js";
import { badSchema, holdsSchemaFiles, readSchemaFile, readSchemaFolder } from "./files.js";
import type { SchemaOptions } from "./load.js";
import { readRegistry } from "./registry-topic.js";

type Source = Pick<SchemaList, "entries" | "subjects" | "doubt">;

const SOURCES = `give \`schemas\` a ${SCHEMAS_TOPIC} partition, a log directory that has one, or a folder of files named by id, such as 7.avsc`;

export async function gatherSchemas(context: Context, options: SchemaOptions): Promise<SchemaSet> {
  const { schemas } = options;
  const source = schemas === undefined ? { entries: [], subjects: [] } : await readSource(context, schemas);
  let { entries }: Source = source;
  const fixed: SchemaList["fixed"] = {};
  for (const side of ["key", "value"] as const) {
    const given = options[`${side}Schema`];
    if (given === undefined) continue;
    const [, path = given, message] = /^(.*\.proto)#([\w.]+)$/is.exec(given) ?? [];
    // Under a folder of their own, since the same folder may be the source or serve the other side.
    const files = readSchemaFile(context.disk, path).map((it) => ({
      ...it,
      file: { name: "", ...it.file, folder: `\0${side}` },
    }));
    const catalog = Catalog.of(schemaSetOf({ entries: files, subjects: [], hasIds: false, fixed: {} }));
    const schema = catalog.schemaOf(catalog.list.entries[0], message);
    if (typeof schema === "string")
      throw badSchema(
        path,
        `this schema cannot be used: ${schema}`,
        "correct it, and keep the files that it refers to beside it",
      );
    fixed[side] = { entry: entries.length, message };
    entries = [...entries, ...files];
  }
  return schemaSetOf({ ...source, entries, hasIds: schemas !== undefined, fixed });
}

async function readSource(context: Context, path: string): Promise<Source> {
  const { disk } = context;
  const kind = disk.stat(path)?.kind;
  if (!kind) throw badSchema(path, "there is no such file or directory", SOURCES);
  if (kind === "directory" && holdsSchemaFiles(disk, path))
    return { entries: readSchemaFolder(disk, path), subjects: [] };
  const source = await readRegistry(await openRegistry(context, path));
  if (source.entries.length > 0) return source;
  throw badSchema(path, `no record here holds a schema${source.doubt ? ` (${source.doubt})` : ""}`, SOURCES);
}

async function openRegistry(context: Context, path: string) {
  try {
    const target = locateTarget(context.disk, path);
    const [location] =
      target.kind === "log-directory" ? partitionsOfTopic(context, target, SCHEMAS_TOPIC) : [target.location];
    if (location) return await openTargetLog(context, target, location);
  } catch (error) {
    if (!(error instanceof KsegError) || error.code !== "not-kafka-data") throw error;
    throw badSchema(path, "this holds neither a registry's topic nor schema files named by id", SOURCES);
  }
  const remedy = "it may be on another disk or broker; a copy of its folder will do";
  throw badSchema(path, `this log directory has no ${SCHEMAS_TOPIC} partition`, remedy);
}
