/** The small files beside the logs, each judged on its own. */

import { MalformedError } from "../../base/errors.js";
import { decodeIdentity } from "../../cluster/identity.js";
import { readSnapshot } from "../../cluster/metadata-log.js";
import { decodeLeaderEpochs, decodeOffsetCheckpoint, decodePartitionMetadata } from "../../codec/files/checkpoints.js";
import { decodeProducerSnapshot } from "../../codec/files/producer-snapshot.js";
import { hasByteOrderMark } from "../../codec/files/text.js";
import { decodeTxnIndex } from "../../codec/index/txn-index.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { decodeFile } from "../../io/files.js";
import type { FaultKind } from "./catalogue.js";
import { type Fault, faultsOfFailure } from "./findings.js";

export interface SideFile<Contents> {
  readonly garbled: FaultKind;
  decode(bytes: Buffer): Contents;
}

/** kseg's decoders read past a byte order mark, and a broker's do not. */
const withoutMark =
  <Contents>(decode: (bytes: Buffer) => Contents) =>
  (bytes: Buffer): Contents => {
    if (hasByteOrderMark(bytes)) throw new MalformedError("it begins with a byte order mark", { position: 0 });
    return decode(bytes);
  };

/** A broker does not look at what precedes each colon, so a byte order mark does no harm here. UTF-16 does. */
const decodeTopicId = (bytes: Buffer) =>
  decodePartitionMetadata(
    Buffer.from(
      bytes
        .toString("latin1")
        .replace(/^[^:\r\n]*/, "version")
        .replace(/\n[^:\r\n]*/, "\ntopic_id"),
    ),
  );

export const SIDE_FILES = {
  "offset-checkpoint": { garbled: "checkpoint-garbled", decode: withoutMark(decodeOffsetCheckpoint) },
  "leader-epochs": { garbled: "epochs-garbled", decode: withoutMark(decodeLeaderEpochs) },
  "partition-metadata": { garbled: "topic-id-garbled", decode: decodeTopicId },
  properties: { garbled: "meta-properties-garbled", decode: decodeIdentity },
  snapshot: { garbled: "snapshot-corrupt", decode: decodeProducerSnapshot },
  txnindex: { garbled: "txnindex-unreadable", decode: decodeTxnIndex },
} as const satisfies Record<string, SideFile<unknown>>;

/** Undefined if the file is missing, or else has a fault, which is added to `faults`. */
export function readSideFile<Contents>(
  disk: Disk,
  path: string,
  { garbled, decode }: SideFile<Contents>,
  faults: Fault[],
): Contents | undefined {
  try {
    return decodeFile(disk, path, decode);
  } catch (error) {
    faults.push(...faultsOfFailure(error, path, garbled));
    return undefined;
  }
}

export const checkMetadataSnapshot = (context: Context, path: string): Promise<Fault[]> =>
  readSnapshot(context, path).then(
    () => [],
    (error) => faultsOfFailure(error, path, "metadata-snapshot-damaged"),
  );
