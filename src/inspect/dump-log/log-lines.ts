/** The lines that `kafka-dump-log.sh` prints for a batch and its records. */

import { type ByteBuilder, bufferOf, dataViewOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { readInt64 } from "../../base/int64.js";
import { printable } from "../../base/shell.js";
import { readControlType, readMarker } from "../../codec/batch/control.js";
import { addToSequence } from "../../codec/batch/layout.js";
import type { HeaderVisitor, RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { CODEC_NAMES } from "../../codec/compression/codec.js";
import { decodeJavaUtf8 } from "../../codec/files/text.js";
import type * as RecordText from "../../codec/schemas/dump-log/record-text.js";
import { append, appendField, forEachPiece, Literal, literals, put, putField } from "../dump/byte-text.js";
import type { LineStage } from "../dump/line-stage.js";
import { kindLiterals, LINE_BYTES, timestampTypeLiterals } from "../dump/printer.js";
import type { DumpLogOptions, FieldType } from "./dump-log.js";

const TEXT = literals({
  baseOffset: "baseOffset: ",
  lastOffset: " lastOffset: ",
  count: " count: ",
  baseSequence: " baseSequence: ",
  lastSequence: " lastSequence: ",
  producerId: " producerId: ",
  producerEpoch: " producerEpoch: ",
  leaderEpoch: " partitionLeaderEpoch: ",
  horizon: "[",
  positionAfterHorizon: "] position: ",
  positionWithoutHorizon: ".empty position: ",
  offset: "offset: ",
  position: " position: ",
  size: " size: ",
  valid: " isvalid: true\n",
  invalid: " isvalid: false\n",
  recordOffset: "| offset: ",
  keySize: " keySize: ",
  valueSize: " valueSize: ",
  sequence: " sequence: ",
  headerKeys: " headerKeys: [",
  noHeaderKeys: " headerKeys: []",
  validMessage: " isValid: true crc: ",
  invalidMessage: " isValid: false crc: ",
  key: " key: ",
  payload: " payload: ",
  firstKey: "| key: ",
  firstPayload: "| payload: ",
});
const TIME_LABEL = timestampTypeLiterals((type) => ` ${type}: `);
const KINDS = kindLiterals(
  (isTransactional, isControl) =>
    ` isTransactional: ${isTransactional} isControl: ${isControl} deleteHorizonMs: OptionalLong`,
);
/** By 8 * magic + codec id. */
const FORMATS = Array.from(
  { length: 24 },
  (_, i) => new Literal(` magic: ${i >> 3} compresscodec: ${CODEC_NAMES[i % 8] ?? i % 8} crc: `),
);

const NEWLINE = 0x0a;
const COMMA = 0x2c;
const CLOSING_BRACKET = 0x5d;

/** What it writes depends on its arguments alone, so ranges of a file can be printed apart and joined. */
export class RecordLines {
  /** `recordText` is needed under a decoder and for KRaft control records. */
  constructor(
    private readonly out: LineStage,
    private readonly settings: LineSettings,
    private readonly isTerminal: boolean,
    private readonly recordText?: typeof RecordText,
  ) {}

  /** If it throws, it has written nothing. */
  print(batch: BatchView, record: RecordCursor): void {
    const { out, settings } = this;
    out.beginLine(record);
    const lineStart = out.length;
    try {
      if (!settings.skipsMetadata) this.metadata(batch, record);
      if (settings.showsContents && !batch.isControl) this.contents(record);
    } catch (error) {
      out.length = lineStart;
      throw error;
    }
    out.int8(NEWLINE);
  }

  private metadata(batch: BatchView, record: RecordCursor): void {
    const { out } = this;
    out.reserve(LINE_BYTES);
    const { view } = out;
    let at = putField(view, out.length, TEXT.recordOffset, record.offset);
    at = putField(view, at, TIME_LABEL(batch), record.timestamp);
    at = putField(view, at, TEXT.keySize, record.keyLength);
    at = putField(view, at, TEXT.valueSize, record.valueLength);
    if (batch.magic < 2) {
      const label = record.hasValidMessageCrc() ? TEXT.validMessage : TEXT.invalidMessage;
      out.length = putField(view, at, label, record.messageCrc);
      return;
    }
    at = putField(view, at, TEXT.sequence, addToSequence(batch.baseSequence, record.offset - batch.baseOffset));
    out.length = put(view, at, record.headerCount === 0 ? TEXT.noHeaderKeys : TEXT.headerKeys);
    if (record.headerCount > 0) {
      record.forEachHeader(this.headerKey);
      out.bytes[out.length - 1] = CLOSING_BRACKET;
    }
    if (batch.isControl) this.text(this.controlText(record));
  }

  private readonly headerKey: HeaderVisitor = (keyStart, keyLength) => {
    this.string(keyStart, keyLength);
    this.out.int8(COMMA);
  };

  private controlText(record: RecordCursor): string {
    const marker = readMarker(record);
    if (marker) return ` endTxnMarker: ${marker.outcome} coordinatorEpoch: ${marker.coordinatorEpoch}`;
    const type = readControlType(record);
    return this.recordText?.dumpLogControlText(type, record.borrowValue()) ?? ` controlType: UNKNOWN(${type})`;
  }

  private contents(record: RecordCursor): void {
    const { decoder, skipsMetadata, keyType, valueType } = this.settings;
    const keyLabel = skipsMetadata ? TEXT.firstKey : TEXT.key;
    const keylessLabel = skipsMetadata ? TEXT.firstPayload : TEXT.payload;
    if (decoder !== undefined && this.recordText) {
      const { key, payload } = this.recordText.dumpLogRecordText(
        decoder,
        record.offset,
        record.borrowKey(),
        record.borrowValue(),
      );
      this.decodedField(keyLabel, key);
      this.decodedField(key === undefined ? keylessLabel : TEXT.payload, payload);
    } else {
      this.field(keyLabel, keyType, record.keyStart, record.keyLength);
      this.field(record.keyLength < 0 ? keylessLabel : TEXT.payload, valueType, record.valueStart, record.valueLength);
    }
  }

  private decodedField(label: Literal, text: string | undefined): void {
    if (text === undefined) return;
    append(this.out, label);
    this.text(text);
  }

  private field(label: Literal, type: FieldType, start: number, length: number): void {
    if (length < 0) return;
    if (type === "string") {
      append(this.out, label);
      this.string(start, length);
    } else if (length < (type === "long" ? 8 : 4)) {
      const remedy = "leave out the decoder class to see it as text";
      throw new MalformedError(`a field of ${length} bytes is too short for the ${type} decoder`, { remedy });
    } else {
      const view = dataViewOf(this.out.record.bytes);
      appendField(this.out, label, type === "long" ? readInt64(view, start) : view.getInt32(start));
    }
  }

  private string(start: number, length: number): void {
    if (this.isTerminal || !this.out.copyUtf8(start, length)) this.decode(start, length);
  }

  private decode(start: number, length: number): void {
    const bytes = bufferOf(this.out.record.bytes);
    forEachPiece(bytes, start, start + length, (from, to) => this.text(decodeJavaUtf8(bytes, from, to)));
  }

  private text(text: string): void {
    this.out.text(this.isTerminal ? printable(text) : text);
  }
}

export function printBatchLine(out: ByteBuilder, batch: BatchView, hasValidCrc: boolean): void {
  out.reserve(LINE_BYTES);
  const { view } = out;
  let at = out.length;
  if (batch.magic === 2) at = putBatchHeader(view, at, batch);
  else at = putField(view, putField(view, at, TEXT.offset, batch.lastOffset), TEXT.position, batch.position);
  at = putField(view, at, TIME_LABEL(batch), batch.maxTimestamp);
  at = putField(view, at, TEXT.size, batch.size);
  at = putField(view, at, FORMATS[8 * batch.magic + batch.codecId], batch.storedCrc);
  out.length = put(view, at, hasValidCrc ? TEXT.valid : TEXT.invalid);
}

function putBatchHeader(view: DataView, start: number, batch: BatchView): number {
  let at = putField(view, start, TEXT.baseOffset, batch.baseOffset);
  at = putField(view, at, TEXT.lastOffset, batch.lastOffset);
  at = putField(view, at, TEXT.count, batch.recordCount ?? 0);
  at = putField(view, at, TEXT.baseSequence, batch.baseSequence);
  at = putField(view, at, TEXT.lastSequence, batch.lastSequence);
  at = putField(view, at, TEXT.producerId, batch.producerId);
  at = putField(view, at, TEXT.producerEpoch, batch.producerEpoch);
  at = putField(view, at, TEXT.leaderEpoch, batch.leaderEpoch);
  at = put(view, at, KINDS(batch));
  const { deleteHorizon } = batch;
  if (deleteHorizon === undefined) return putField(view, at, TEXT.positionWithoutHorizon, batch.position);
  return putField(view, putField(view, at, TEXT.horizon, deleteHorizon), TEXT.positionAfterHorizon, batch.position);
}

/** What the lines of a log show, as plain data that can be handed to another thread. */
export function lineSettingsOf(options: DumpLogOptions) {
  const { decode: decoder, keyDecoder, valueDecoder } = options;
  const showsContents = Boolean(options.printDataLog || decoder || keyDecoder || valueDecoder);
  return {
    isDeep: showsContents || Boolean(options.deepIteration),
    showsContents,
    skipsMetadata: Boolean(options.skipRecordMetadata),
    decoder,
    keyType: keyDecoder ?? "string",
    valueType: valueDecoder ?? "string",
    maxBytes: options.maxBytes ?? Number.POSITIVE_INFINITY,
  };
}

export type LineSettings = ReturnType<typeof lineSettingsOf>;
