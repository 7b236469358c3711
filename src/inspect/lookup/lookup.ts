import { type ErrorFields, KsegError, usageError } from "../../base/errors.js";
import { toInt64 } from "../../base/int64.js";
import type { PartitionSelection, Target } from "../../cluster/locate.js";
import { locateLogs, locateTargets, openTargetLog, selectEach } from "../../cluster/locate.js";
import type { LogRecord } from "../../codec/batch/records.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import type { DecodedFields } from "../../codec/payload/plain.js";
import { PayloadReader } from "../../codec/payload/reader.js";
import { type DecodedRecord, decodeRecord, decoderFor, HIDDEN, redact } from "../../codec/schemas/decoders.js";
import { type CommonOptions, Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { findOutcome } from "../../log/outcomes.js";
import { holdsSecret, isMetadataLog } from "../query/secrecy.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import { type DamagedRange, type FoundBatch, type LookupStep, RecordSearch } from "./search.js";

/** Give exactly one of `offset` and `timestamp`. */
export interface LookupOptions extends CommonOptions, PartitionSelection, SchemaOptions {
  /** Finds the record at this offset, or else the next one. */
  readonly offset?: number;
  /** Finds the first record dated this epoch millisecond or later. */
  readonly timestamp?: bigint;
  /** Without this, a value in the KRaft metadata log that holds a secret reads `(hidden)`. */
  readonly showSecrets?: boolean;
}

/** Topic and partition are null where the directory's name does not give them. */
export interface PlacedRecord extends LogRecord, DecodedFields {
  readonly topic: string | null;
  readonly partition: number | null;
  /** For a record of one of Kafka's own topics. */
  readonly decoded?: DecodedRecord;
}

export interface TransactionOutcome {
  /** `unknown`: it is in doubt, since its marker may lie in damage or in a segment that was not given. */
  readonly state: "committed" | "aborted" | "open" | "unknown";
  readonly markerOffset?: number;
  /** The damage in which its marker may lie. */
  readonly doubt?: ErrorFields;
}

export interface LookupDamage {
  readonly file: string;
  readonly position: number;
  readonly problem: string;
  /** The lowest offset that the damaged bytes may hold. */
  readonly firstOffset: number;
  readonly nextIntactOffset: number | null;
  /** Where a consumer can continue. After a wrong length, that is the next index entry rather than the next intact batch. */
  readonly nextServableOffset: number | null;
}

export interface PartitionLookup {
  /** The partition's directory, or the lone segment. */
  readonly path: string;
  /**
   * - `found`: `record` is the one asked for
   * - `compacted`, `marker`, `damaged`: why the offset has no data record; `record` is the next one, if there is one
   * - `out-of-range`: the offset lies outside the log, or every record is older than the time
   * - `failed`: see `error`
   */
  readonly outcome: "found" | "compacted" | "marker" | "damaged" | "out-of-range" | "failed";
  readonly record: PlacedRecord | null;
  readonly batch?: FoundBatch;
  /** For a record that was written in a transaction. */
  readonly transaction?: TransactionOutcome;
  readonly isSecretHidden?: boolean;
  /** With `found`, the record is intact but comes after this damage, which a broker cannot get past. */
  readonly damage?: LookupDamage;
  /** Given when there is no record. */
  readonly range?: { readonly logStartOffset: number; readonly logEndOffset: number };
  /** With `range`, where the log starts below its first segment: the records before this are in tiered storage. */
  readonly localStartOffset?: number;
  /** With `range`: why its end may be wrong. */
  readonly endDoubt?: ErrorFields;
  readonly segmentCount?: number;
  readonly steps: readonly LookupStep[];
  readonly error?: ErrorFields;
}

/** What `lookup` found. */
export interface LookupResult {
  /** Present when just one partition was searched. */
  readonly record?: PlacedRecord | null;
  readonly partitions: readonly PartitionLookup[];
}

export async function lookup(path: string | readonly string[], options: LookupOptions): Promise<LookupResult> {
  checkQuery(options);
  const context = new Context(options);
  const locations = selectEach(context.disk, locateTargets(context.disk, path), options);
  const schemaSet = await loadSchemas(context, options);
  const partitions: PartitionLookup[] = [];
  for (const { target, location } of locations) {
    try {
      partitions.push(await lookUpIn(context, target, location, options, schemaSet));
    } catch (error) {
      context.throwIfInterrupted();
      if (!(error instanceof KsegError) || locations.length === 1) throw error;
      partitions.push({ path: location.directory, outcome: "failed", record: null, steps: [], error: error.toJSON() });
    }
  }
  return { record: partitions.length === 1 ? partitions[0].record : undefined, partitions };
}

function checkQuery({ offset, timestamp }: LookupOptions): void {
  if ((offset === undefined) === (timestamp === undefined)) {
    const remedy = "give `offset` or `timestamp`";
    throw usageError({ code: "invalid-value", problem: "a lookup needs exactly one thing to look for", remedy });
  }
}

export async function lookUpIn(
  context: Context,
  target: Target,
  location: PartitionLocation,
  options: LookupOptions,
  schemaSet: SchemaSet | undefined,
): Promise<PartitionLookup> {
  const isIndex = target.kind === "file" && (target.fileKind === "index" || target.fileKind === "timeindex");
  // An index stands for the log beside it.
  if (target.kind === "file" && !isIndex) locateLogs(context.disk, target.path);
  const log = await openTargetLog(context, target, location, { isLazy: true });
  const path = target.kind === "file" ? target.path : location.directory;
  const start = log.startOffset;
  const minOffset = options.offset ?? start;
  const timestamp = options.timestamp === undefined ? undefined : toInt64(options.timestamp);
  const search = new RecordSearch(log, minOffset, timestamp, new PayloadReader(schemaSet, log.name?.topic ?? null));
  await search.run();

  const damage = search.damage && describeDamage(log, search.damage);
  const common = { damage, segmentCount: log.segments.length, steps: search.steps };
  if (!search.found) {
    const end = await log.end();
    const range = { logStartOffset: log.remoteStartOffset ?? start, logEndOffset: end.offset };
    const local = log.remoteStartOffset !== undefined && { localStartOffset: start };
    const isInRange = timestamp === undefined && minOffset >= start && minOffset < range.logEndOffset;
    const outcome = outcomeOf(search, minOffset, isInRange ? "compacted" : "out-of-range");
    return { path, outcome, record: null, range, ...local, endDoubt: end.doubt?.toJSON(), ...common };
  }
  const { record, batch, segment } = search.found;
  const isAskedFor = timestamp !== undefined || record.offset === minOffset;
  const outcome =
    isAskedFor && !mayHold(search.damage, minOffset) ? "found" : outcomeOf(search, minOffset, "compacted");
  const isMetadata = isMetadataLog(log, path);
  const isSecretHidden =
    (!options.showSecrets && holdsSecret(isMetadata, record.key !== null, record.value)) || undefined;
  const decoder = decoderFor(location.name?.topic, isMetadata);
  const decoded = decoder && decodeRecord(decoder, record.key, record.value);
  const shown = {
    topic: location.name?.topic ?? null,
    partition: location.name?.partition ?? null,
    ...record,
    ...(isSecretHidden && { value: Buffer.from(HIDDEN), ...("decodedValue" in record && { decodedValue: HIDDEN }) }),
    ...(decoded && { decoded: isSecretHidden ? redact(decoded) : decoded }),
  };
  let transaction: TransactionOutcome | undefined;
  if (batch.isTransactional) {
    const place = {
      producerId: toInt64(batch.producerId),
      offset: record.offset,
      endPosition: batch.position + batch.sizeBytes,
    };
    const { outcome: state, markerOffset, doubt } = await findOutcome(log, segment, place);
    const isKnown = state !== "in-doubt" && !(state === "open" && target.kind === "file");
    transaction = isKnown
      ? { state, ...(markerOffset !== undefined && { markerOffset }) }
      : { state: "unknown", ...(doubt && { doubt: doubt.toJSON() }) };
  }
  return { path, outcome, record: shown, batch, transaction, isSecretHidden, ...common };
}

const mayHold = (damage: DamagedRange | undefined, offset: number): boolean =>
  damage !== undefined && offset < (damage.nextIntactOffset ?? Number.POSITIVE_INFINITY);

function outcomeOf(
  search: RecordSearch,
  offset: number,
  otherwise: "compacted" | "out-of-range",
): PartitionLookup["outcome"] {
  if (mayHold(search.damage, offset) && !search.isAtTornTail) return "damaged";
  return search.isAtMarker && otherwise === "compacted" ? "marker" : otherwise;
}

function describeDamage(log: Log, damage: DamagedRange): LookupDamage {
  const { segment, position, problem, firstOffset, nextIntactOffset = null } = damage;
  const servable = damage.stopsBroker ? log.nextIndexedOffset(segment, position) : nextIntactOffset;
  const nextServableOffset =
    nextIntactOffset === null || servable == null ? null : Math.max(servable, nextIntactOffset);
  return { file: segment.path, position, problem, firstOffset, nextIntactOffset, nextServableOffset };
}
