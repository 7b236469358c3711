/** The entries of each kind of file that is not a log, as flat objects. */
import { basename } from "node:path";
import { MalformedError, messageOf } from "../../base/errors.js";
import { decodeLeaderEpochs, decodeOffsetCheckpoint, decodePartitionMetadata } from "../../codec/files/checkpoints.js";
import { type FileKind, parseOffsetFileName } from "../../codec/files/names.js";
import { decodeProducerSnapshot } from "../../codec/files/producer-snapshot.js";
import { decodeProperties } from "../../codec/files/properties.js";
import { linesOf } from "../../codec/files/text.js";
import { type IndexFormat, IndexView, OFFSET_INDEX, TIME_INDEX } from "../../codec/index/indexes.js";
import { decodeTxnIndex, TXN_INDEX_ENTRY_BYTES } from "../../codec/index/txn-index.js";
import type { Context } from "../../io/context.js";
import { decodeFile } from "../../io/files.js";
import { openLoneSegment } from "../../log/segment.js";

export type SideFileKind = Exclude<FileKind, "log" | "kraft-snapshot">;

export interface FileEntries {
  readonly entries: Iterable<object>;
  /** What follows the entries, if that is no entry. */
  readonly problem?: MalformedError;
}

/** Only its log can tell what a renamed index counts from. */
export const baseOffsetOfIndex = async (context: Context, path: string): Promise<number> =>
  parseOffsetFileName(basename(path))?.offset ?? (await openLoneSegment(context, path)).baseOffset;

export async function readEntries(context: Context, path: string, kind: SideFileKind): Promise<FileEntries> {
  const isIndex = kind === "index" || kind === "timeindex";
  const baseOffset = isIndex ? await baseOffsetOfIndex(context, path) : 0;
  return decodeFile(context.disk, path, (bytes) => {
    const fixedSize = (entries: Iterable<object>, entryBytes: number) => ({
      entries,
      problem: partialEntry(path, bytes.length, entryBytes),
    });
    const index = (format: IndexFormat<object>) =>
      fixedSize(new IndexView(format, bytes, baseOffset), format.entryBytes);
    if (isIndex) return index(kind === "index" ? OFFSET_INDEX : TIME_INDEX);
    if (kind === "txnindex") return fixedSize(decodeTxnIndex(bytes), TXN_INDEX_ENTRY_BYTES);
    return { entries: DECODERS[kind](bytes) };
  });
}

const DECODERS = {
  snapshot: decodeProducerSnapshot,
  "leader-epochs": decodeLeaderEpochs,
  "offset-checkpoint": decodeOffsetCheckpoint,
  "partition-metadata": (bytes: Buffer) => [decodePartitionMetadata(bytes)],
  properties: (bytes: Buffer) => Array.from(decodeProperties(bytes), ([name, value]) => ({ name, value })),
  json: decodeJson,
};

function decodeJson(bytes: Buffer): object[] {
  const text = linesOf(bytes).join("\n");
  try {
    return text === "" ? [] : [{ content: JSON.parse(text) }];
  } catch (error) {
    throw new MalformedError(`this is not JSON: ${messageOf(error)}`);
  }
}

function partialEntry(file: string, size: number, entryBytes: number): MalformedError | undefined {
  const extra = size % entryBytes;
  if (extra === 0) return undefined;
  const remedy = "`kseg reindex` rebuilds indexes from the log";
  return new MalformedError(`the last ${extra} bytes are too few for an entry`, {
    file,
    position: size - extra,
    remedy,
  });
}
