/** The keys and values of one file, decoded for printing. */

import { ByteBuilder } from "../../base/bytes.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { AvroRoot } from "../../codec/payload/avro.js";
import type { PayloadSchema, SchemaSet } from "../../codec/payload/catalog.js";
import type { Side } from "../../codec/payload/framing.js";
import { type Framing, PayloadReader, type Undecodable } from "../../codec/payload/reader.js";
import type { DecodedValue } from "../../codec/payload/values.js";
import { AvroText } from "./avro-text.js";
import { appendText } from "./byte-text.js";
import { appendValue } from "./value-text.js";

/** A value that is JSON text already is valid until the next record. */
interface Decoded {
  readonly schema: PayloadSchema;
  readonly value: DecodedValue | ByteBuilder;
}

export type Shown = Decoded | Undecodable | undefined;

/** Apart, since a key and its value may have one schema. */
const AVRO_TEXTS = { key: new WeakMap<AvroRoot, AvroText>(), value: new WeakMap<AvroRoot, AvroText>() };

export class PayloadText {
  private readonly reader: PayloadReader;

  constructor(schemaSet: SchemaSet | undefined, topic: string | null) {
    this.reader = new PayloadReader(schemaSet, topic);
  }

  key(record: RecordCursor): Shown {
    const framing = this.reader.keySchema(record);
    return (
      framing && (this.printed("key", framing, record, record.keyStart + record.keyLength) ?? this.reader.key(record))
    );
  }

  value(record: RecordCursor): Shown {
    const framing = this.reader.valueSchema(record);
    return (
      framing &&
      (this.printed("value", framing, record, record.valueStart + record.valueLength) ?? this.reader.value(record))
    );
  }

  private printed(side: Side, framing: NonNullable<Framing>, record: RecordCursor, end: number): Decoded | undefined {
    if (!("schema" in framing)) return undefined;
    const { schema } = framing;
    if (!schema.avro || schema.isBareBytes) return undefined;
    let text = AVRO_TEXTS[side].get(schema.avro);
    if (!text) AVRO_TEXTS[side].set(schema.avro, (text = new AvroText(schema.avro)));
    return text.print(record.bytes, this.reader.payloadStart(side), end) ? { schema, value: text.out } : undefined;
  }
}

export function appendDecoded(out: ByteBuilder, { value }: Decoded): void {
  if (value instanceof ByteBuilder) appendText(out, value);
  else appendValue(out, value);
}

/** `seemingId` is what the first bytes would mean as an id. Returns 0 for none. */
export const shownSchemaId = (shown: Shown, seemingId: number): number =>
  shown && "schema" in shown ? (shown.schema.id ?? 0) : seemingId;
