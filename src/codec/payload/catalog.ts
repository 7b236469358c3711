/** The schemas of one run. Each is compiled when a record first needs it. */

import { bufferOf } from "../../base/bytes.js";
import { KsegError, messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { printable } from "../../base/shell.js";
import { compileAvro } from "./avro.js";
import type { Compiler, Decoder, DecoderChoice, NamedText, SchemaFormat } from "./format.js";
import type { Side } from "./framing.js";
import { compileJsonSchema } from "./json-schema.js";
import { compileProtobuf } from "./protobuf.js";

export interface SchemaEntry {
  readonly format: SchemaFormat;
  readonly text: string;
  readonly id?: number;
  readonly guid?: string;
  /** A registry's contexts each count ids on their own. */
  readonly context?: string;
  /** The path of a file within its folder. The files of one folder may all refer to each other. */
  readonly file?: { readonly folder: string; readonly name: string };
  /** Positions in `entries`. */
  readonly references?: readonly { readonly name: string; readonly entry: number }[];
}

export interface SchemaList {
  readonly entries: readonly SchemaEntry[];
  /** The subjects that are in use, each with its context. */
  readonly subjects: readonly (readonly [subject: string, context: string])[];
  /** Whether there is a source in which to look ids up. */
  readonly hasIds: boolean;
  /** Why an id may be missing from that source. */
  readonly doubt?: string;
  /** The entries that serve every key or every value. */
  readonly fixed: Partial<Record<Side, { readonly entry: number; readonly message?: string }>>;
}

/** A `SchemaList` in shared memory, so that a large registry is not copied with each task for a worker. */
export interface SchemaSet {
  /** The same for the same schemas. */
  readonly digest: string;
  readonly json: Uint8Array;
}

const crypto = lazyModule<typeof import("node:crypto")>("node:crypto");

export function schemaSetOf(list: SchemaList): SchemaSet {
  const text = JSON.stringify(list);
  const json = new Uint8Array(new SharedArrayBuffer(Buffer.byteLength(text)));
  bufferOf(json).write(text);
  return { digest: crypto().createHash("sha256").update(text).digest("hex"), json };
}

/** One type of key or value. */
export interface PayloadSchema extends Decoder {
  /** Null for a schema that is known only by its file or its GUID. */
  readonly id: number | null;
  readonly format: SchemaFormat;
}

const COMPILERS: Record<SchemaFormat, Compiler> = {
  AVRO: compileAvro,
  PROTOBUF: compileProtobuf,
  JSON: compileJsonSchema,
};

const MAX_REASON_LENGTH = 300;
const MAX_REMEMBERED_CHOICES = 1000;

/** A library's message may quote a schema at any length. */
export const reasonOf = (error: unknown): string =>
  printable((error instanceof KsegError ? error.problem : messageOf(error)).slice(0, MAX_REASON_LENGTH));

interface Compiled {
  /** A string is the reason why the schema does not compile. */
  readonly choose: DecoderChoice | string;
  readonly byChoice: Map<unknown, PayloadSchema | string>;
  readonly byDecoder: Map<Decoder, PayloadSchema>;
}

let latest: { readonly digest: string; readonly catalog: Catalog } | undefined;
const catalogs = new WeakMap<SchemaSet, Catalog>();

export class Catalog {
  readonly subjects: ReadonlyMap<string, string>;
  private readonly byId = new Map<number | string, SchemaEntry[]>();
  private readonly compiled = new Map<SchemaEntry, Compiled>();

  /** A worker gets a new object for the same set with each task. */
  static of(set: SchemaSet): Catalog {
    const known = catalogs.get(set) ?? (latest?.digest === set.digest ? latest.catalog : undefined);
    const catalog = known ?? new Catalog(JSON.parse(bufferOf(set.json).toString()));
    latest = { digest: set.digest, catalog };
    catalogs.set(set, catalog);
    return catalog;
  }

  private constructor(readonly list: SchemaList) {
    this.subjects = new Map(list.subjects);
    for (const entry of list.entries) {
      for (const id of [entry.id, entry.guid]) {
        if (id !== undefined && !this.byId.get(id)?.push(entry)) this.byId.set(id, [entry]);
      }
    }
  }

  /** Of entries with one id, the newest in this context, or else in the default one, or else in any. */
  find(id: number | string, context = ""): SchemaEntry | undefined {
    const entries = this.byId.get(id);
    if (!entries || entries.length === 1) return entries?.[0];
    const inContext = (name: string) => entries.findLast((entry) => (entry.context ?? "") === name);
    return inContext(context) ?? inContext("") ?? entries.at(-1);
  }

  /** The same object each time, or the reason why the schema cannot be used. */
  schemaOf(entry: SchemaEntry, message?: readonly number[] | string): PayloadSchema | string {
    const compiled = this.compiled.get(entry) ?? this.compile(entry);
    const key = typeof message === "object" ? (message.length === 1 ? message[0] : message.join()) : message;
    let schema = compiled.byChoice.get(key);
    if (schema === undefined) {
      schema = attempt(() => choose(entry, compiled, message));
      if (compiled.byChoice.size < MAX_REMEMBERED_CHOICES) compiled.byChoice.set(key, schema);
    }
    return schema;
  }

  private compile(entry: SchemaEntry): Compiled {
    const choose = attempt(() => COMPILERS[entry.format](entry.text, this.referencesOf(entry)));
    const compiled = { choose, byChoice: new Map(), byDecoder: new Map() };
    this.compiled.set(entry, compiled);
    return compiled;
  }

  private referencesOf(entry: SchemaEntry): NamedText[] {
    const { entries } = this.list;
    if (entry.file) {
      const isBeside = (it: SchemaEntry) =>
        it !== entry && it.format === entry.format && it.file?.folder === entry.file?.folder;
      return entries.filter(isBeside).map(({ file, text }) => ({ name: file?.name as string, text }));
    }
    const found: NamedText[] = [];
    const reached = new Set([entry]);
    // The set grows as it is walked.
    for (const { references = [] } of reached) {
      for (const { name, entry: position } of references) {
        found.push({ name, text: entries[position].text });
        reached.add(entries[position]);
      }
    }
    return found;
  }
}

function choose(entry: SchemaEntry, compiled: Compiled, message?: readonly number[] | string): PayloadSchema | string {
  if (typeof compiled.choose === "string") return compiled.choose;
  const decoder = compiled.choose(message);
  const schema = compiled.byDecoder.get(decoder) ?? { ...decoder, id: entry.id ?? null, format: entry.format };
  compiled.byDecoder.set(decoder, schema);
  return schema;
}

/** The libraries throw plain errors for a bad schema, and a stack that overflows is the schema's doing too. */
function attempt<Result>(work: () => Result): Result | string {
  try {
    return work();
  } catch (error) {
    if (error instanceof KsegError && error.code === "package-unavailable") throw error;
    return reasonOf(error);
  }
}
