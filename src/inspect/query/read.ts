/** Queries for library users: objects that own their bytes, from an async iterator. */
import { KsegError } from "../../base/errors.js";
import { type PartitionSelection, selectPartitions } from "../../cluster/locate.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { copyBatch, copyRecord, type LogRecord, type RecordBatch } from "../../codec/batch/records.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { MARK_COMBINATIONS, type Mark } from "./marks.js";
import { type Query, QueryRun } from "./query.js";
import { locateLog, openSource } from "./source.js";
import type { QueryVisitor } from "./walk.js";

/** The options of `readRecords` and `readBatches`. */
export interface ReadOptions extends Query, PartitionSelection, CommonOptions {
  /** Told of each batch, range or file that cannot be read, and reading goes on. Without it, the first is thrown. */
  readonly onProblem?: (problem: KsegError) => void;
}

/** Where something was read. */
export interface Origin {
  /** Null, like `partition`, for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  readonly file: string;
  readonly marks: readonly Mark[];
}

/** A record, and where it was read. */
export interface StoredRecord extends LogRecord, Origin {
  /** True only under `includeControl`. */
  readonly isControl: boolean;
}

/** A batch, and where it was read. */
export interface StoredBatch extends RecordBatch, Origin {}

export function readRecords(path: string, options: ReadOptions): AsyncGenerator<Iterable<StoredRecord>> {
  return read<Omit<StoredRecord, keyof Origin>>(path, options, (emit) => ({
    record: (batch, record, marks) => emit({ ...copyRecord(batch, record), isControl: batch.isControl }, marks),
  }));
}

export function readBatches(path: string, options: ReadOptions): AsyncGenerator<Iterable<StoredBatch>> {
  const records = new RecordCursor(new Context(options).limits);
  return read<RecordBatch>(path, options, (emit) => ({
    batch: (batch, marks) => emit(copyBatch(batch, records), marks),
  }));
}

/** Yields a MiB or so at a time, since each async generator that a record passes through costs time. */
async function* read<Item>(
  path: string,
  options: ReadOptions,
  gather: (emit: (item: Item, marks: number) => void) => Pick<QueryVisitor, "batch" | "record">,
): AsyncGenerator<Iterable<Item & Origin>> {
  const context = new Context(options);
  const target = locateLog(context, path);
  const run = new QueryRun(context, options);
  const pending: ((Item & Origin) | KsegError)[] = [];
  function* handOn() {
    for (const item of pending.splice(0)) {
      if (!(item instanceof KsegError)) yield item;
      else if (options.onProblem) options.onProblem(item);
      else throw item;
    }
  }
  for (const location of selectPartitions(context.disk, target, options)) {
    if (run.isDone) return;
    const { topic = null, partition = null } = location.name ?? {};
    let file = "";
    const visitor: QueryVisitor = {
      ...gather((item, marks) => pending.push({ topic, partition, file, ...item, marks: MARK_COMBINATIONS[marks] })),
      segment(segment) {
        file = segment.path;
      },
      problem(problem) {
        // What is known to be damaged goes only to a caller who has asked to go on.
        const isOfBadBatch = (item: (typeof pending)[number] | undefined) =>
          item !== undefined && !(item instanceof KsegError) && item.marks.some((mark) => mark.startsWith("bad-"));
        while (!options.onProblem && isOfBadBatch(pending.at(-1))) pending.pop();
        pending.push(problem);
      },
    };
    try {
      for await (const _ of run.over(await openSource(context, target, location), visitor)) yield handOn();
    } catch (error) {
      if (!(error instanceof KsegError) || error.file === undefined || !options.onProblem) throw error;
      pending.push(error);
    }
    yield handOn();
  }
}
