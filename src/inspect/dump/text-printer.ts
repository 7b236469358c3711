import type { ByteBuilder } from "../../base/bytes.js";
import type { Int64 } from "../../base/int64.js";
import { toJson } from "../../base/json.js";
import { NONE } from "../../codec/batch/layout.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { CODEC_NAMES } from "../../codec/compression/codec.js";
import { schemaIdOf } from "../../codec/payload/framing.js";
import { problemIn } from "../../codec/payload/reader.js";
import { HIDDEN } from "../../codec/schemas/decoders.js";
import { MARK_COMBINATIONS, type Place } from "../query/source.js";
import { ByteFields } from "./byte-fields.js";
import { append, appendField, Literal, literals, put, putField, putTime } from "./byte-text.js";
import { appendDecoded, PayloadText, type Shown, shownSchemaId } from "./payload-text.js";
import { type Colors, LINE_BYTES, NO_COLORS, type Printer, type PrintSettings } from "./printer.js";
import { ContentReader, type RecordContent } from "./record-content.js";

function textsFor({ faint, warning, bad }: Colors) {
  const label = (name: string) => ` ${faint(`${name}=`)}`;
  const mark = (name: string) => ` ${(name.startsWith("bad") ? bad : warning)(`[${name}]`)}`;
  return {
    // Colours can be of any length, and no line has more than this many labels and marks.
    lineBytes: LINE_BYTES + 20 * Buffer.byteLength(faint("x") + warning("x") + bad("x")),
    ...literals({
      offset: faint("offset="),
      offsets: faint("offsets="),
      range: "..",
      unknownStart: `${faint("offsets=")}?..`,
      records: label("records"),
      position: label("position"),
      size: label("size"),
      time: label("time"),
      appendTime: label("appendTime"),
      deleteHorizon: label("deleteHorizon"),
      rawTime: " (",
      rawTimeEnd: ")",
      leaderEpoch: label("leaderEpoch"),
      producerId: label("producerId"),
      producerEpoch: label("producerEpoch"),
      sequence: label("sequence"),
      transactional: " transactional",
      controlBatch: " control",
      control: label("control"),
      coordinatorEpoch: label("coordinatorEpoch"),
      type: label("type"),
      undecoded: label("undecoded"),
      key: label("key"),
      value: label("value"),
      keySchemaId: label("keySchemaId"),
      valueSchemaId: label("valueSchemaId"),
      headers: label("headers"),
    }),
    codecs: Array.from(
      { length: 8 },
      (_, id) => new Literal(`${label("codec")}${CODEC_NAMES[id] ?? id}${label("magic")}`),
    ),
    endings: MARK_COMBINATIONS.map((names) => new Literal(`${names.map(mark).join("")}\n`)),
  };
}

const textsByColors = new WeakMap<Colors, ReturnType<typeof textsFor>>();

/** One line of `name=value` pairs for each batch or record. Fields that it does not have are left out. */
export class TextPrinter implements Printer {
  private readonly text: ReturnType<typeof textsFor>;
  private readonly fields: ByteFields;
  private readonly contents: ContentReader;
  private readonly payloads: PayloadText;

  constructor(
    private readonly out: ByteBuilder,
    place: Place,
    settings: PrintSettings,
  ) {
    const { colors = NO_COLORS } = settings;
    this.text = textsByColors.get(colors) ?? textsFor(colors);
    textsByColors.set(colors, this.text);
    this.fields = new ByteFields(out, settings.encoding ?? "utf8", false);
    this.contents = new ContentReader(place, settings);
    this.payloads = new PayloadText(settings.schemaSet, place.topic);
  }

  batch(batch: BatchView, marks: number): void {
    const { out, text } = this;
    const { recordCount, deleteHorizon, leaderEpoch, producerId, baseSequence } = batch;
    out.reserve(text.lineBytes);
    const { view } = out;
    let at = out.length;
    if (recordCount === undefined) {
      at = putField(view, at, text.unknownStart, batch.lastOffset);
    } else {
      at = putField(view, putField(view, at, text.offsets, batch.baseOffset), text.range, batch.lastOffset);
      at = putField(view, at, text.records, recordCount);
    }
    at = putField(view, at, text.position, batch.position);
    at = putField(view, at, text.size, batch.size);
    at = this.putTimes(at, batch.isLogAppendTime ? text.appendTime : text.time, batch.maxTimestamp);
    at = putField(view, at, text.codecs[batch.codecId], batch.magic);
    if (leaderEpoch !== NONE) at = putField(view, at, text.leaderEpoch, leaderEpoch);
    if (producerId !== NONE) {
      at = putField(view, putField(view, at, text.producerId, producerId), text.producerEpoch, batch.producerEpoch);
    }
    if (baseSequence !== NONE) at = putField(view, at, text.sequence, baseSequence);
    if (deleteHorizon !== undefined) at = this.putTimes(at, text.deleteHorizon, deleteHorizon);
    if (batch.isTransactional) at = put(view, at, text.transactional);
    if (batch.isControl) at = put(view, at, text.controlBatch);
    out.length = put(view, at, text.endings[marks]);
  }

  record(batch: BatchView, record: RecordCursor, marks: number): string | undefined {
    const { out, text } = this;
    const content = this.contents.read(batch, record, marks);
    out.reserve(text.lineBytes);
    const at = putField(out.view, out.length, text.offset, record.offset);
    out.length = this.putTimes(at, batch.isLogAppendTime ? text.appendTime : text.time, record.timestamp);
    this.fields.readFrom(record.bytes);
    if (content) this.content(batch, record, content);
    const reason = content ? undefined : this.keyAndValue(record);
    if (record.headerCount > 0) {
      append(out, text.headers);
      this.fields.headers(record);
    }
    append(out, text.endings[marks]);
    return reason;
  }

  private keyAndValue(record: RecordCursor): string | undefined {
    const { text } = this;
    const key = this.payloads.key(record);
    const value = this.payloads.value(record);
    const reason = problemIn(key, value);
    if (reason !== undefined) this.labelled(text.undecoded, toJson(reason));
    this.field(text.key, text.keySchemaId, key, record.bytes, record.keyStart, record.keyLength);
    this.field(text.value, text.valueSchemaId, value, record.bytes, record.valueStart, record.valueLength);
    return reason;
  }

  private putTimes(at: number, label: Literal, epochMs: Int64): number {
    if (epochMs === NONE) return at;
    const { view } = this.out;
    const next = putTime(view, put(view, at, label), epochMs);
    return put(view, putField(view, next, this.text.rawTime, epochMs), this.text.rawTimeEnd);
  }

  private field(
    label: Literal,
    schemaLabel: Literal,
    payload: Shown,
    bytes: Uint8Array,
    start: number,
    length: number,
  ): void {
    const schemaId = shownSchemaId(payload, schemaIdOf(bytes, start, length));
    if (schemaId > 0) appendField(this.out, schemaLabel, schemaId);
    append(this.out, label);
    if (payload && "value" in payload) appendDecoded(this.out, payload);
    else this.fields.field(start, length);
  }

  private content(batch: BatchView, record: RecordCursor, { control, decoded, isSecretHidden }: RecordContent): void {
    const { out, text, fields } = this;
    if (control) this.labelled(text.control, String(control.type));
    if (control?.coordinatorEpoch !== undefined) {
      appendField(out, text.producerId, batch.producerId);
      appendField(out, text.coordinatorEpoch, control.coordinatorEpoch);
    } else if (decoded && decoded.problem === undefined) {
      if (!control) this.labelled(text.type, String(decoded.type));
      if (decoded.key !== null) this.labelled(text.key, toJson(decoded.key));
      this.labelled(text.value, isSecretHidden && decoded.value === null ? HIDDEN : toJson(decoded.value));
    } else {
      if (decoded) this.labelled(text.undecoded, toJson(decoded.problem));
      append(out, text.key);
      fields.field(record.keyStart, record.keyLength);
      append(out, text.value);
      fields.value(record, isSecretHidden);
    }
  }

  private labelled(label: Literal, value: string): void {
    append(this.out, label);
    this.out.text(value);
  }
}
