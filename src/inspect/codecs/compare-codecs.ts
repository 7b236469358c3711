import { ByteBuilder, KiB, MiB, rangeOf } from "../../base/bytes.js";
import { locateLogs, openTargetLog, type PartitionSelection, selectEach } from "../../cluster/locate.js";
import { V2 } from "../../codec/batch/layout.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { CodecName } from "../../codec/compression/codec.js";
import { CODECS } from "../../codec/compression/codecs.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { hasErrorCode } from "../../io/disk.js";
import { STOP } from "../../log/damage.js";
import type { Segment } from "../../log/segment.js";
import { dataBytesOf } from "../../log/tail.js";
import { batchesIn } from "../../log/walk.js";

/** The options of `compareCodecs`. */
export interface CompareCodecsOptions extends CommonOptions, PartitionSelection {}

export interface CodecMeasurement {
  readonly codec: CodecName;
  readonly level: number | null;
  /** What all the data would take, going by the sample. */
  readonly estimatedBytes: number;
  /** Size without compression divided by size with it, batch headers included. */
  readonly ratio: number;
  /** The same estimate, had the producers sent batches of `largeBatchBytes`. kseg itself never merges batches. */
  readonly estimatedBytesInLargeBatches: number;
  /** Uncompressed bytes a second on one core of this machine. Null for `none`. */
  readonly writeBytesPerSecond: number | null;
  readonly readBytesPerSecond: number | null;
}

/** What `compareCodecs` measured. */
export interface CodecComparison {
  /** Of the `.log` files now. */
  readonly currentBytes: number;
  readonly sampledBatches: number;
  /** Of the sampled records, without compression. */
  readonly sampledBytes: number;
  readonly largeBatchBytes: number;
  readonly codecs: readonly CodecMeasurement[];
  readonly notes: readonly string[];
}

const SAMPLE_BYTES = 4 * MiB;
const SAMPLE_PLACES = 64;
const LARGE_BATCH_BYTES = 128 * KiB;

const CANDIDATES: readonly [CodecName, number?][] = [
  ["none"],
  ["gzip", 1],
  ["gzip", 6],
  ["gzip", 9],
  ["snappy"],
  ["lz4"],
  ["zstd", 1],
  ["zstd", 3],
  ["zstd", 9],
  ["zstd", 15],
];

/** The records of some batches, uncompressed, and how many stored bytes they stand for. */
interface Sample {
  readonly payloads: Uint8Array[];
  readonly representedBytes: number;
  storedBytes: number;
  /** Of markers and bare headers, which no codec changes. */
  fixedBytes: number;
}

export async function compareCodecs(
  path: string | readonly string[],
  options: CompareCodecsOptions = {},
): Promise<CodecComparison> {
  const context = new Context(options);
  const segments: Segment[] = [];
  for (const { target, location } of selectEach(context.disk, locateLogs(context.disk, path), options)) {
    for (const segment of (await openTargetLog(context, target, location)).segments) segments.push(segment);
  }
  const sizes = new Map(segments.map((segment) => [segment, dataBytesOf(context, segment)]));
  const currentBytes = [...sizes.values()].reduce((sum, size) => sum + size, 0);
  const places = choosePlaces(sizes, currentBytes);
  const samples: Sample[] = [];
  for (const [segment, bytes] of places)
    samples.push(await sampleSegment(context, segment, bytes, SAMPLE_BYTES / places.size));

  const codecs: CodecMeasurement[] = [];
  const notes = new Set<string>();
  const payloads = samples.flatMap((sample) => sample.payloads);
  for (const [codec, level] of payloads.length > 0 ? CANDIDATES : []) {
    try {
      codecs.push(await measure(context, samples, codec, level));
    } catch (error) {
      if (!hasErrorCode(error, "zstd-unavailable")) throw error;
      notes.add(error.message);
    }
  }
  return {
    currentBytes,
    sampledBatches: payloads.length,
    sampledBytes: sizeOf(payloads),
    largeBatchBytes: LARGE_BATCH_BYTES,
    codecs,
    notes: [...notes],
  };
}

const sizeOf = (payloads: readonly Uint8Array[]): number => payloads.reduce((sum, payload) => sum + payload.length, 0);

/** Segments spread evenly over the bytes, each with the number of bytes that it stands for. */
function choosePlaces(sizes: Map<Segment, number>, currentBytes: number): Map<Segment, number> {
  if (sizes.size <= SAMPLE_PLACES) return sizes;
  const stride = currentBytes / SAMPLE_PLACES;
  const places = new Map<Segment, number>();
  let end = 0;
  for (const [segment, size] of sizes) {
    const hits = Math.round((end + size) / stride) - Math.round(end / stride);
    if (hits > 0) places.set(segment, hits * stride);
    end += size;
  }
  return places;
}

async function sampleSegment(
  context: Context,
  segment: Segment,
  representedBytes: number,
  budgetBytes: number,
): Promise<Sample> {
  const records = new RecordCursor(context.limits);
  const sample: Sample = { payloads: [], representedBytes, storedBytes: 0, fixedBytes: 0 };
  let takenBytes = 0;
  const visit = (batch: BatchView) => {
    if (batch.isControl || batch.recordCount === 0) {
      sample.storedBytes += batch.size;
      sample.fixedBytes += batch.size;
      return undefined;
    }
    const { bytes, payloadStart, payloadEnd } = records.open(batch);
    const length = Math.min(payloadEnd - payloadStart, Math.floor(budgetBytes) - takenBytes);
    const isCut = payloadStart + length < payloadEnd;
    // The start of a large batch stands for all of it, but a scrap of one would compress worse than the whole.
    if (isCut && length < budgetBytes / 2) return STOP;
    sample.payloads.push(Buffer.from(rangeOf(bytes, payloadStart, payloadStart + length)));
    sample.storedBytes += isCut ? (batch.size * length) / (payloadEnd - payloadStart) : batch.size;
    takenBytes += length;
    return isCut ? STOP : undefined;
  };
  await batchesIn(context, segment, "stop").each(visit);
  return sample;
}

async function measure(
  context: Context,
  samples: readonly Sample[],
  codec: CodecName,
  level?: number,
): Promise<CodecMeasurement> {
  const output = new ByteBuilder();
  const scratch = new ByteBuilder();
  const elapsedMs = { write: 0, read: 0 };
  const sizeInBatches = (payloads: readonly Uint8Array[], timing = { write: 0, read: 0 }) =>
    payloads.reduce((sum, payload) => {
      const start = performance.now();
      CODECS[codec].compress(payload, output.clear(), 2, level);
      const middle = performance.now();
      CODECS[codec].decompress(output.borrow(), scratch, 2, Math.max(payload.length, 1));
      timing.write += middle - start;
      timing.read += performance.now() - middle;
      return sum + V2.headerBytes + output.length;
    }, 0);

  const total = { plain: 0, asIs: 0, large: 0 };
  for (const { payloads, representedBytes, storedBytes, fixedBytes } of samples.filter(
    (sample) => sample.storedBytes > 0,
  )) {
    const scale = representedBytes / storedBytes;
    // The untimed run goes first, and warms the codec up.
    total.large += scale * (fixedBytes + sizeInBatches(regroup(payloads)));
    total.asIs += scale * (fixedBytes + sizeInBatches(payloads, elapsedMs));
    total.plain += scale * (fixedBytes + sizeOf(payloads) + V2.headerBytes * payloads.length);
    await context.pace(0, sizeOf(payloads));
  }
  const sampledBytes = sizeOf(samples.flatMap((sample) => sample.payloads));
  const speed = (ms: number) => (codec === "none" || ms === 0 ? null : Math.round((1000 * sampledBytes) / ms));
  return {
    codec,
    level: level ?? null,
    estimatedBytes: Math.round(total.asIs),
    ratio: Number((total.plain / total.asIs).toFixed(2)),
    estimatedBytesInLargeBatches: Math.round(total.large),
    writeBytesPerSecond: speed(elapsedMs.write),
    readBytesPerSecond: speed(elapsedMs.read),
  };
}

function regroup(payloads: readonly Uint8Array[]): Uint8Array[] {
  const groups: Uint8Array[][] = [];
  let size = LARGE_BATCH_BYTES;
  for (const payload of payloads) {
    if (size >= LARGE_BATCH_BYTES) {
      groups.push([]);
      size = 0;
    }
    groups[groups.length - 1].push(payload);
    size += payload.length;
  }
  return groups.map((group) => Buffer.concat(group));
}
