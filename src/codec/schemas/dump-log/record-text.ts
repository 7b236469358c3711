/**
 * What `kafka-dump-log.sh` 4.4 prints for a record under each decoder flag. Nothing here fails. A record that cannot
 * be read gets Kafka's `Error at ...` opening, and then our account of it in place of a Java exception's.
 */
import { catchMalformed, MalformedError } from "../../../base/errors.js";
import type { DecoderName } from "../../files/names.js";
import { decodeControlValue, decodeRecord } from "../decoders.js";
import type { UnknownRecord } from "../records.js";
import { decodeClusterMetadataRecord } from "../tables/cluster-metadata.js";
import { KRAFT_CONTROL_TYPES } from "../tables/kraft-control.js";
import { decodeRemoteLogMetadataRecord } from "../tables/remote-log-metadata.js";
import { JavaDouble, javaJson } from "./java-json.js";
import { remoteLogText } from "./remote-log-text.js";

type Bytes = Uint8Array | null;

/** What follows `key: ` and `payload: `. A part that is absent is not printed at all. */
export interface RecordText {
  readonly key?: string;
  readonly payload?: string;
}

/** `offset` appears only in the text for a record that cannot be read. */
export function dumpLogRecordText(decoder: DecoderName, offset: number, key: Bytes, value: Bytes): RecordText {
  if (decoder === "cluster-metadata") return { payload: clusterMetadataPayload(offset, value) };
  if (decoder === "remote-log-metadata") return { payload: remoteLogPayload(offset, value) };
  return coordinatorText(decoder, offset, key, value);
}

function coordinatorText(decoder: DecoderName, offset: number, keyBytes: Bytes, valueBytes: Bytes): RecordText {
  const { type, typeId, version, key, value, problem } = decodeRecord(decoder, keyBytes, valueBytes);
  if (problem === undefined) {
    return {
      key: javaJson({ type: String(typeId), data: key }),
      payload: value === null ? "<DELETE>" : javaJson({ version: String(version), data: value }),
    };
  }
  if (typeId === null) return { key: `Error at offset ${offset}, skipping. ${problem}` };
  if (type === null) return { key: `Unknown record type ${typeId} at offset ${offset}, skipping.` };
  return {
    key: `Error at offset ${offset}, skipping. Found an unknown record version ${version} for ${typeId} type`,
  };
}

function clusterMetadataPayload(offset: number, value: Bytes): string {
  const record = catchMalformed(() => decodeClusterMetadataRecord(value));
  if (record instanceof MalformedError || record.type === "unknown")
    return `Error at ${offset}, skipping. ${whyUnreadable(record)}`;
  const type = record.type.replace(/\B[A-Z]/g, "_$&").toUpperCase();
  const data =
    record.type === "ClientQuotaRecord" ? { ...record.value, value: new JavaDouble(record.value.value) } : record.value;
  return javaJson({ type, version: record.version, data });
}

function remoteLogPayload(offset: number, value: Bytes): string {
  const record = catchMalformed(() => decodeRemoteLogMetadataRecord(value));
  if (record instanceof MalformedError || record.type === "unknown")
    return `Error at offset ${offset}, skipping. ${whyUnreadable(record)}`;
  return remoteLogText(record);
}

function whyUnreadable(record: MalformedError | UnknownRecord): string {
  if (record instanceof MalformedError) return record.problem;
  if (record.typeName !== undefined) return `Failed to deserialize record with type ${record.typeId}`;
  return `org.apache.kafka.common.errors.UnsupportedVersionException: Unknown metadata id ${record.typeId}`;
}

const CONTROL_LABELS = new Map([
  [KRAFT_CONTROL_TYPES.LeaderChangeMessage.id, "LeaderChange:"],
  [KRAFT_CONTROL_TYPES.SnapshotHeaderRecord.id, "SnapshotHeader"],
  [KRAFT_CONTROL_TYPES.SnapshotFooterRecord.id, "SnapshotFooter"],
  [KRAFT_CONTROL_TYPES.KRaftVersionRecord.id, "KRaftVersion"],
  [KRAFT_CONTROL_TYPES.VotersRecord.id, "KRaftVoters"],
]);

/** What ends the line of a KRaft control record, with its leading space. Undefined for any other control type. */
export function dumpLogControlText(controlType: number, valueBytes: Bytes): string | undefined {
  const label = CONTROL_LABELS.get(controlType);
  if (label === undefined) return undefined;
  const { value, problem } = decodeControlValue(controlType, valueBytes);
  return ` ${label} ${problem === undefined ? javaJson(value) : `Error, skipping. ${problem}`}`;
}
