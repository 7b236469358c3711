import type { SchemaSet } from "../../codec/payload/catalog.js";
import type { Context } from "../../io/context.js";

/** Where to find the schemas with which keys and values are decoded. */
export interface SchemaOptions {
  /** A `_schemas` partition, a log directory that has one, or a folder of files such as `7.avsc` and `8.proto`. */
  readonly schemas?: string;
  /** An `.avsc`, `.proto` or `.json` file that serves every key. `FILE.proto#Name` chooses a message other than the first. */
  readonly keySchema?: string;
  /** The same for every value. */
  readonly valueSchema?: string;
}

/** Undefined, with no code loaded, if the options name no schemas. */
export async function loadSchemas(context: Context, options: SchemaOptions): Promise<SchemaSet | undefined> {
  if ((options.schemas ?? options.keySchema ?? options.valueSchema) === undefined) return undefined;
  return (await import("./gather.js")).gatherSchemas(context, options);
}
