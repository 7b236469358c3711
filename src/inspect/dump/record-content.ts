/** What is known about a record beyond its bytes, and whether those bytes may be shown. */

import { CONTROL_TYPES, readControlType, readMarker } from "../../codec/batch/control.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { DecoderName } from "../../codec/files/names.js";
import {
  type DecodedRecord,
  decodeControlValue,
  decodeRecord,
  decoderFor,
  redact,
} from "../../codec/schemas/decoders.js";
import { isKRaftControlType } from "../../codec/schemas/tables/kraft-control.js";
import { holdsSecret } from "../query/secrecy.js";
import { MARK, type Place } from "../query/source.js";
import type { PrintSettings } from "./printer.js";

export interface RecordContent {
  readonly control?: { readonly type: string | number; readonly coordinatorEpoch?: number };
  readonly decoded?: DecodedRecord;
  readonly isSecretHidden?: boolean;
}

export class ContentReader {
  private readonly decoder: DecoderName | undefined;
  private readonly secrecy: "metadata" | "possibly-metadata" | "none";

  constructor({ topic, isMetadata, isInLogDirectory }: Place, { decode, showSecrets }: PrintSettings) {
    this.decoder = decode === "none" ? undefined : (decode ?? decoderFor(topic, isMetadata));
    if (showSecrets) this.secrecy = "none";
    else if (isMetadata || decode === "cluster-metadata") this.secrecy = "metadata";
    // Only in a log directory can a name be trusted to say what a partition holds.
    else this.secrecy = isInLogDirectory && topic !== null ? "none" : "possibly-metadata";
  }

  /** Undefined for an ordinary record. */
  read(batch: BatchView, record: RecordCursor, marks: number): RecordContent | undefined {
    if (batch.isControl) return controlContent(record);
    if (this.decoder === undefined) return this.isSecret(record, marks) ? { isSecretHidden: true } : undefined;
    const decoded = decodeRecord(this.decoder, record.borrowKey(), record.borrowValue());
    if (!this.isSecret(record, marks)) return { decoded };
    const isFieldKnown = decoded.secrets !== undefined && (marks & MARK["bad-crc"]) === 0;
    return { decoded: isFieldKnown ? redact(decoded) : { ...decoded, value: null }, isSecretHidden: true };
  }

  isSecret(record: RecordCursor, marks: number): boolean {
    if (this.secrecy === "none" || record.valueLength <= 0) return false;
    const isMetadata = this.secrecy === "metadata";
    // Damage can change the name of a setting and leave its password readable.
    if (isMetadata && marks & MARK["bad-crc"]) return true;
    return (isMetadata || record.keyLength < 0) && holdsSecret(isMetadata, record.keyLength >= 0, record.borrowValue());
  }
}

function controlContent(record: RecordCursor): RecordContent {
  const typeId = readControlType(record);
  return {
    control: { type: CONTROL_TYPES[typeId] ?? typeId, coordinatorEpoch: readMarker(record)?.coordinatorEpoch },
    decoded: isKRaftControlType(typeId) ? decodeControlValue(typeId, record.borrowValue()) : undefined,
  };
}
