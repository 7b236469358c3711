import { bufferOf } from "../../base/bytes.js";
import { type Int64, toInt64 } from "../../base/int64.js";
import type { HeaderVisitor, RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import { valueJson } from "../../codec/payload/plain.js";
import { PayloadReader, problemIn } from "../../codec/payload/reader.js";
import { bytesOf, equalsRange, KeySet } from "./key-set.js";
import { Where } from "./where.js";

export interface HeaderFilter {
  readonly key: string;
  /** Without it, any value matches. */
  readonly value?: Uint8Array | string;
}

/** A record has to pass all that are given. Both ends of a range are included, and strings are UTF-8. */
export interface RecordFilters {
  readonly fromOffset?: number;
  readonly toOffset?: number;
  /** Epoch milliseconds, compared with each record's own timestamp. */
  readonly fromTime?: bigint;
  readonly toTime?: bigint;
  /** Any one has to match. */
  readonly keys?: readonly (Uint8Array | string)[];
  /** Each has to match. */
  readonly headers?: readonly HeaderFilter[];
  readonly producerId?: bigint;
  /** Sought in the key, the value and each header's value, read as UTF-8, and in the JSON of what was decoded. */
  readonly pattern?: RegExp;
  /** Conditions on the fields of decoded or plain JSON records, such as `value.customer.id=7`. Each has to hold. */
  readonly where?: readonly string[];
  /** @internal A record that lacks a field of `where`, but has the value in another, counts as unreadable. */
  readonly suspectsOtherFields?: boolean;
  /** @internal What `loadSchemas` gave. */
  readonly schemaSet?: SchemaSet;
  /** @internal Of the records that it will be asked about. */
  readonly topic?: string | null;
}

const optionalInt64 = (value: bigint | undefined) => (value === undefined ? undefined : toInt64(value));

const FILTER_NAMES = Object.keys({
  fromOffset: true,
  toOffset: true,
  fromTime: true,
  toTime: true,
  keys: true,
  headers: true,
  producerId: true,
  pattern: true,
  where: true,
  suspectsOtherFields: true,
  schemaSet: true,
  topic: true,
} satisfies Record<keyof RecordFilters, true>) as (keyof RecordFilters)[];

export class RecordFilter {
  /** What another thread can make the same filter from, unless it has a `condition`. */
  readonly plain: RecordFilters | undefined;
  readonly fromOffset: number;
  readonly toOffset: number;
  readonly fromTime: Int64 | undefined;
  /** Whether a batch's header is too little to tell if it holds a match. */
  readonly needsRecords: boolean;
  /** Set if the record last asked about was turned down only because its fields could not be read: the reason. */
  unreadable: string | undefined;
  private readonly payloads: PayloadReader;
  private readonly where: Where | undefined;
  private readonly toTime: Int64 | undefined;
  private readonly producerId: Int64 | undefined;
  private readonly keys: KeySet | undefined;
  private readonly headers: readonly { key: Uint8Array; value?: Uint8Array }[];
  private readonly pattern: RegExp | undefined;
  private readonly looksInside: boolean;

  /** `condition` is one more test that a record has to pass. */
  constructor(
    filters: RecordFilters,
    private readonly condition?: (record: RecordCursor) => boolean,
  ) {
    this.plain = condition ? undefined : Object.fromEntries(FILTER_NAMES.map((name) => [name, filters[name]]));
    this.fromOffset = filters.fromOffset ?? Number.NEGATIVE_INFINITY;
    this.toOffset = filters.toOffset ?? Number.POSITIVE_INFINITY;
    this.fromTime = optionalInt64(filters.fromTime);
    this.toTime = optionalInt64(filters.toTime);
    this.producerId = optionalInt64(filters.producerId);
    // An empty list matches nothing, of headers as of keys.
    const keys = filters.headers?.length === 0 ? [] : filters.keys;
    this.keys = keys && KeySet.of(keys);
    this.headers = (filters.headers ?? []).map(({ key, value }) => ({
      key: bytesOf(key),
      value: value === undefined ? value : bytesOf(value),
    }));
    // A global or sticky expression would carry its position from one record to the next.
    this.pattern = filters.pattern && new RegExp(filters.pattern, filters.pattern.flags.replace(/[gy]/g, ""));
    this.payloads = new PayloadReader(filters.schemaSet, filters.topic ?? null);
    this.where = filters.where && new Where(filters.where, this.payloads, filters.suspectsOtherFields);
    this.looksInside = this.headers.length > 0 || (this.keys ?? this.pattern ?? this.where ?? condition) !== undefined;
    this.needsRecords = this.looksInside || this.toTime !== undefined;
  }

  /** The paths in `where` that no record so far has had, which may be misspelt. */
  get absentFields(): string[] {
    return (this.where?.conditions ?? []).filter(({ isFieldSeen }) => !isFieldSeen).map(({ path }) => path);
  }

  /** False if the header rules out all of the batch's records. */
  admitsBatch(batch: BatchView): boolean {
    if (batch.lastOffset < this.fromOffset || this.isPastEnd(batch)) return false;
    if (this.fromTime !== undefined && batch.maxTimestamp < this.fromTime) return false;
    return this.producerId === undefined || batch.producerId === this.producerId;
  }

  /** Whether it holds a record dated after `toTime`. Its others may not be: a header gives no earliest time. */
  endsLate(batch: BatchView): boolean {
    return this.toTime !== undefined && batch.maxTimestamp > this.toTime;
  }

  /** A wrapper of an old format does not say where it starts. */
  private isPastEnd(batch: BatchView): boolean {
    return batch.baseOffset > this.toOffset && batch.recordCount !== undefined;
  }

  admitsRecord(record: RecordCursor): boolean {
    this.unreadable = undefined;
    if (record.offset < this.fromOffset || record.offset > this.toOffset) return false;
    if (this.fromTime !== undefined && record.timestamp < this.fromTime) return false;
    if (this.toTime !== undefined && record.timestamp > this.toTime) return false;
    if (!this.looksInside) return true;
    if (!this.hasKey(record) || !(this.condition?.(record) ?? true) || !this.hasHeaders(record)) return false;
    const inText = this.hasPattern(record) || this.hasDecodedPattern(record);
    const inFields = inText !== false && (this.where?.admits(record) ?? true);
    if (inFields !== false && inText !== true) this.unreadable = inText as string;
    else if (typeof inFields === "string") this.unreadable = inFields;
    return inText === true && inFields === true;
  }

  /** If the answer is unknown, returns the reason. */
  private hasDecodedPattern(record: RecordCursor): boolean | string {
    const [key, value] = [this.payloads.key(record), this.payloads.value(record)];
    if (!key && !value) return false;
    const isFound = [value, key].some((it) => it && "value" in it && this.pattern?.test(valueJson(it.value)));
    return isFound || (problemIn(key, value) ?? false);
  }

  private hasKey({ bytes, keyStart, keyLength }: RecordCursor): boolean {
    return this.keys === undefined || this.keys.has(bytes, keyStart, keyLength);
  }

  private hasHeaders(record: RecordCursor): boolean {
    return this.headers.every(({ key, value }) =>
      someHeader(
        record,
        (keyStart, keyLength, valueStart, valueLength) =>
          equalsRange(key, record.bytes, keyStart, keyLength) &&
          (value === undefined || equalsRange(value, record.bytes, valueStart, valueLength)),
      ),
    );
  }

  private hasPattern(record: RecordCursor): boolean {
    const { pattern } = this;
    if (pattern === undefined) return true;
    const bytes = bufferOf(record.bytes);
    const holds = (start: number, length: number) =>
      length >= 0 && pattern.test(bytes.toString("utf8", start, start + length));
    return (
      holds(record.valueStart, record.valueLength) ||
      holds(record.keyStart, record.keyLength) ||
      someHeader(record, (_keyStart, _keyLength, valueStart, valueLength) => holds(valueStart, valueLength))
    );
  }
}

function someHeader(record: RecordCursor, test: (...header: Parameters<HeaderVisitor>) => boolean): boolean {
  let isFound = false;
  record.forEachHeader((keyStart, keyLength, valueStart, valueLength) => {
    isFound ||= test(keyStart, keyLength, valueStart, valueLength);
  });
  return isFound;
}
