/** Queries for library users: objects that own their bytes, from an async iterator. */

import { KsegError } from "../../base/errors.js";
import { locateLogs, type PartitionSelection, selectEach } from "../../cluster/locate.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { copyBatch, copyRecord, type LogRecord, type RecordBatch } from "../../codec/batch/records.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import { type DecodedFields, decodedFieldsOf } from "../../codec/payload/plain.js";
import { PayloadReader } from "../../codec/payload/reader.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { perFile } from "../dump/printer.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import type { QueryVisitor } from "./matcher.js";
import { type Query, QueryRun } from "./query.js";
import { MARK, MARK_COMBINATIONS, openSource, type Place } from "./source.js";

/** The options of `readRecords` and `readBatches`. */
export interface ReadOptions extends Query, SchemaOptions, PartitionSelection, CommonOptions {
  /** With `latest`: as for `compact`. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
  /** Called for each unreadable batch, range or file, and reading continues. Without it, the first is thrown. */
  readonly onProblem?: (problem: KsegError) => void;
}

/** Where something was read. */
export interface Origin {
  /** Null, like `partition`, for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  readonly file: string;
  readonly marks: readonly ("aborted" | "undecided" | "below-log-start" | "bad-crc" | "bad-offsets")[];
  /** Set if it is `undecided` because its marker may be lost in damage, and not because its transaction is open. */
  readonly isInDoubt?: true;
}

/** A record, and where it was read. */
export interface StoredRecord extends LogRecord, Origin, DecodedFields {
  /** True only under `includeControl`. */
  readonly isControl: boolean;
}

/** A batch, and where it was read. */
export interface StoredBatch extends RecordBatch, Origin {}

function marksOf(mask: number): Pick<Origin, "marks" | "isInDoubt"> {
  if ((mask & MARK["in-doubt"]) === 0) return { marks: MARK_COMBINATIONS[mask] as Origin["marks"] };
  return { ...marksOf((mask ^ MARK["in-doubt"]) | MARK.undecided), isInDoubt: true };
}

export function readRecords(
  paths: string | readonly string[],
  options: ReadOptions,
): AsyncGenerator<Iterable<StoredRecord>> {
  return read(paths, options, (emit, schemaSet) => {
    const store = recordStorer(schemaSet);
    return { record: (batch, record, marks, place) => emit(store(batch, record, marks, place)) };
  });
}

export function readBatches(
  paths: string | readonly string[],
  options: ReadOptions,
): AsyncGenerator<Iterable<StoredBatch>> {
  const records = new RecordCursor(new Context(options).limits);
  return read(paths, options, (emit) => ({
    batch(batch, marks, { topic, partition, file }) {
      emit({ topic, partition, file, ...copyBatch(batch, records), ...marksOf(marks) });
    },
  }));
}

/** With schemas, the records that it makes are decoded too. */
export function recordStorer(schemaSet: SchemaSet | undefined): typeof storedRecord {
  if (!schemaSet) return storedRecord;
  const readerOf = perFile(({ topic }) => new PayloadReader(schemaSet, topic));
  return (batch, record, marks, place) => {
    const stored = storedRecord(batch, record, marks, place);
    const reader = readerOf(place);
    return batch.isControl ? stored : Object.assign(stored, decodedFieldsOf(reader.key(record), reader.value(record)));
  };
}

function storedRecord(batch: BatchView, record: RecordCursor, marks: number, place: Place): StoredRecord {
  const { topic, partition, file } = place;
  // Field by field, since spreading costs as much as all the rest.
  const { offset, timestamp, timestampType, key, value, headers } = copyRecord(batch, record);
  const { isControl } = batch;
  const stored = { topic, partition, file, offset, timestamp, timestampType, key, value, headers, isControl };
  return Object.assign(stored, marksOf(marks));
}

/** Yields a MiB or so at a time, since each async generator that a record passes through costs time. */
async function* read<Item extends Pick<Origin, "marks">>(
  paths: string | readonly string[],
  options: ReadOptions,
  gather: (emit: (item: Item) => void, schemaSet: SchemaSet | undefined) => Pick<QueryVisitor, "batch" | "record">,
): AsyncGenerator<Iterable<Item>> {
  const context = new Context(options);
  const schemaSet = await loadSchemas(context, options);
  const run = new QueryRun({ ...options, schemaSet });
  const pending: (Item | KsegError)[] = [];
  function* handOn() {
    for (const item of pending.splice(0)) {
      if (!(item instanceof KsegError)) yield item;
      else if (options.onProblem) options.onProblem(item);
      else throw item;
    }
  }
  const isOfBadBatch = (item: Item | KsegError | undefined) =>
    item !== undefined && !(item instanceof KsegError) && item.marks.some((mark) => mark.startsWith("bad-"));
  const visitor = {
    ...gather((item) => pending.push(item), schemaSet),
    problem(problem: KsegError) {
      // Damaged data is returned only if the caller asked to continue after damage.
      while (!options.onProblem && isOfBadBatch(pending.at(-1))) pending.pop();
      pending.push(problem);
    },
  };
  for (const { target, location } of selectEach(context.disk, locateLogs(context.disk, paths), options)) {
    if (run.isDone) return;
    try {
      for await (const _ of run.over(await openSource(context, target, location), visitor)) yield handOn();
    } catch (error) {
      if (!(error instanceof KsegError) || error.file === undefined || !options.onProblem) throw error;
      pending.push(error);
    }
    yield handOn();
  }
}
