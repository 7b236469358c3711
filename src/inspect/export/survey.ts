/** A Parquet file names its columns before its first row, so a first pass finds the schemas that the records use. */

import { KsegError } from "../../base/errors.js";
import type { PayloadSchema } from "../../codec/payload/catalog.js";
import { type Framing, PayloadReader } from "../../codec/payload/reader.js";
import type { DataType } from "../../codec/payload/types.js";
import { type Query, QueryRun, type ReportingVisitor } from "../query/query.js";
import { MARK, type QuerySource } from "../query/source.js";
import { columnTypeOf } from "./column-types.js";

/** The typed columns of a topic. Where one is absent, that side is written as bytes. */
export interface ColumnTypes {
  readonly key?: DataType;
  readonly value?: DataType;
}

/** By topic, so that all files of a topic have the same columns. What cannot be read is left for the export to report. */
export async function surveyColumns(
  sources: Iterable<() => Promise<QuerySource>>,
  query: Query,
): Promise<Map<string | null, ColumnTypes>> {
  // Leaving out the slow filters only adds schemas, unless matches are counted.
  const isCounted = (query.limit ?? query.tail) !== undefined;
  const run = new QueryRun(isCounted ? query : { ...query, where: undefined, pattern: undefined, latest: false });
  const used = new Map<string | null, Record<"key" | "value", Set<PayloadSchema>>>();
  for (const open of sources) {
    if (run.isDone) break;
    try {
      const source = await open();
      const topic = source.log.name?.topic ?? null;
      const schemas = used.get(topic) ?? { key: new Set(), value: new Set() };
      used.set(topic, schemas);
      const reader = new PayloadReader(query.schemaSet, topic);
      const visitor: ReportingVisitor = {
        problem() {},
        record(_, record, marks) {
          if (marks & MARK["bad-crc"]) return;
          note(schemas.key, reader.keySchema(record));
          note(schemas.value, reader.valueSchema(record));
        },
      };
      source.log.startPhase("finding the schemas", source.segments);
      for await (const _ of run.over(source, visitor));
    } catch (error) {
      if (!(error instanceof KsegError) || error.file === undefined) throw error;
    }
  }
  return new Map(Array.from(used, ([topic, { key, value }]) => [topic, { key: typeOf(key), value: typeOf(value) }]));
}

function note(schemas: Set<PayloadSchema>, framing: Framing): void {
  if (framing && "schema" in framing) schemas.add(framing.schema);
}

/** Older schemas come first, whichever the records met first. */
function typeOf(schemas: ReadonlySet<PayloadSchema>): DataType | undefined {
  const sorted = [...schemas].sort((a, b) => (a.id ?? 0) - (b.id ?? 0));
  return sorted.length > 0 ? columnTypeOf(sorted.map(({ type }) => type)) : undefined;
}
