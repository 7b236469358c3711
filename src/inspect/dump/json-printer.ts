import type { ByteBuilder } from "../../base/bytes.js";
import { toJson } from "../../base/json.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { CODEC_NAMES } from "../../codec/compression/codec.js";
import { schemaIdOf } from "../../codec/payload/framing.js";
import { problemIn } from "../../codec/payload/reader.js";
import { MARK_COMBINATIONS, type Place } from "../query/source.js";
import { ByteFields } from "./byte-fields.js";
import { append, appendField, Literal, literals, put, putField } from "./byte-text.js";
import { appendDecoded, PayloadText, type Shown, shownSchemaId } from "./payload-text.js";
import { kindLiterals, LINE_BYTES, type Printer, type PrintSettings, timestampTypeLiterals } from "./printer.js";
import { ContentReader, type RecordContent } from "./record-content.js";
import { appendValue } from "./value-text.js";

const TEXT = literals({
  timestamp: ',"timestamp":',
  value: ',"value":',
  isSecretHidden: ',"isSecretHidden":true',
  headers: ',"headers":',
  noHeaders: ',"headers":[]',
  sizeBytes: ',"sizeBytes":',
  magic: ',"magic":',
  baseOffset: ',"baseOffset":',
  lastOffset: ',"lastOffset":',
  recordCount: ',"recordCount":',
  uncounted: ',"baseOffset":null,"recordCount":null',
  leaderEpoch: ',"leaderEpoch":',
  deleteHorizon: ',"deleteHorizon":',
  noDeleteHorizon: ',"deleteHorizon":null',
  producerId: ',"producerId":',
  producerEpoch: ',"producerEpoch":',
  baseSequence: ',"baseSequence":',
});
const KEY = literals({ schemaId: ',"keySchemaId":', decoded: ',"decodedKey":', problem: ',"keyProblem":' });
const VALUE = literals({ schemaId: ',"valueSchemaId":', decoded: ',"decodedValue":', problem: ',"valueProblem":' });
const TYPE_THEN_KEY = timestampTypeLiterals((type) => `,"timestampType":"${type}","key":`);
const TYPE_THEN_TIME = timestampTypeLiterals((type) => `,"timestampType":"${type}","maxTimestamp":`);
const CODEC_THEN_CRC = Array.from({ length: 8 }, (_, id) => new Literal(`,"codec":${toJson(CODEC_NAMES[id])},"crc":`));
const KINDS = kindLiterals((transactional, control) => `,"isTransactional":${transactional},"isControl":${control}`);
const ENDINGS = MARK_COMBINATIONS.map(
  (names) => new Literal(names.length > 0 ? `,"marks":${toJson(names)}}\n` : "}\n"),
);

/** One JSON object to a line. */
export class JsonPrinter implements Printer {
  private readonly fields: ByteFields;
  private readonly contents: ContentReader;
  private readonly payloads: PayloadText;
  private readonly recordOpening: Literal;
  private readonly batchOpening: Literal;

  constructor(
    private readonly out: ByteBuilder,
    place: Place,
    settings: PrintSettings,
  ) {
    this.fields = new ByteFields(out, settings.encoding ?? "utf8", true);
    this.contents = new ContentReader(place, settings);
    this.payloads = new PayloadText(settings.schemaSet, place.topic);
    const opening = `{"topic":${toJson(place.topic)},"partition":${place.partition}`;
    this.recordOpening = new Literal(`${opening},"offset":`);
    this.batchOpening = new Literal(`${opening},"file":${toJson(place.file)},"position":`);
  }

  batch(batch: BatchView, marks: number): void {
    const { out } = this;
    const { recordCount, deleteHorizon } = batch;
    out.reserve(this.batchOpening.length + LINE_BYTES);
    const { view } = out;
    let at = putField(view, out.length, this.batchOpening, batch.position);
    at = putField(view, at, TEXT.sizeBytes, batch.size);
    at = putField(view, at, TEXT.magic, batch.magic);
    at = putField(view, at, CODEC_THEN_CRC[batch.codecId], batch.storedCrc);
    if (recordCount === undefined) at = put(view, at, TEXT.uncounted);
    else at = putField(view, putField(view, at, TEXT.baseOffset, batch.baseOffset), TEXT.recordCount, recordCount);
    at = putField(view, at, TEXT.lastOffset, batch.lastOffset);
    at = putField(view, at, TEXT.leaderEpoch, batch.leaderEpoch);
    at = putField(view, at, TYPE_THEN_TIME(batch), batch.maxTimestamp);
    if (deleteHorizon === undefined) at = put(view, at, TEXT.noDeleteHorizon);
    else at = putField(view, at, TEXT.deleteHorizon, deleteHorizon);
    at = putField(view, at, TEXT.producerId, batch.producerId);
    at = putField(view, at, TEXT.producerEpoch, batch.producerEpoch);
    at = putField(view, at, TEXT.baseSequence, batch.baseSequence);
    at = put(view, at, KINDS(batch));
    out.length = put(view, at, ENDINGS[marks]);
  }

  record(batch: BatchView, record: RecordCursor, marks: number): string | undefined {
    const { out, fields } = this;
    const content = this.contents.read(batch, record, marks);
    out.reserve(this.recordOpening.length + LINE_BYTES);
    const { view } = out;
    const at = putField(view, out.length, this.recordOpening, record.offset);
    out.length = put(view, putField(view, at, TEXT.timestamp, record.timestamp), TYPE_THEN_KEY(batch));
    fields.readFrom(record.bytes);
    fields.field(record.keyStart, record.keyLength);
    append(out, TEXT.value);
    fields.value(record, content?.isSecretHidden);
    append(out, record.headerCount === 0 ? TEXT.noHeaders : TEXT.headers);
    if (record.headerCount > 0) fields.headers(record);
    if (content) this.content(content);
    const reason = content ? undefined : this.keyAndValue(record);
    append(out, ENDINGS[marks]);
    return reason;
  }

  private content({ control, decoded, isSecretHidden }: RecordContent): void {
    if (isSecretHidden) append(this.out, TEXT.isSecretHidden);
    if (control) this.out.text(`,"control":${toJson(control)}`);
    if (decoded) this.out.text(`,"decoded":${toJson(decoded)}`);
  }

  private keyAndValue(record: RecordCursor): string | undefined {
    const key = this.payloads.key(record);
    const value = this.payloads.value(record);
    this.payload(KEY, key, schemaIdOf(record.bytes, record.keyStart, record.keyLength));
    this.payload(VALUE, value, schemaIdOf(record.bytes, record.valueStart, record.valueLength));
    return problemIn(key, value);
  }

  private payload(labels: typeof KEY, payload: Shown, seemingId: number): void {
    const { out } = this;
    const id = shownSchemaId(payload, seemingId);
    if (id > 0) appendField(out, labels.schemaId, id);
    if (!payload) return;
    append(out, "problem" in payload ? labels.problem : labels.decoded);
    if ("problem" in payload) appendValue(out, payload.problem);
    else appendDecoded(out, payload);
  }
}
