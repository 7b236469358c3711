/** Decodes the keys and values of one topic. */

import type { RecordCursor } from "../batch/record-cursor.js";
import { SCHEMAS_TOPIC } from "../files/names.js";
import { decoderFor } from "../schemas/decoders.js";
import { Catalog, type PayloadSchema, reasonOf, type SchemaEntry, type SchemaSet } from "./catalog.js";
import { MAX_PAYLOAD_BYTES, quoted, TOO_LARGE } from "./format.js";
import { FrameReader, idHeaderOf, type Side, schemaIdOf } from "./framing.js";
import type { DecodedValue } from "./values.js";

/** The reason is a sentence about "it", the key or value, and quotes none of its bytes. */
export interface Undecodable {
  readonly problem: string;
  /** It should be encoded, and is not. */
  readonly lacksId?: boolean;
}

/** Undefined is for a key or value that is null or is not encoded. */
export type Payload = { readonly schema: PayloadSchema; readonly value: DecodedValue } | Undecodable | undefined;
export type Framing = { readonly schema: PayloadSchema } | Undecodable | undefined;

const LONG_BYTES = 8;
const FORMAT_NAMES = { AVRO: "Avro", PROTOBUF: "Protobuf", JSON: "JSON" };

/** Kafka's and the registry's own records have other formats, some of which start with a zero byte. */
export const mayHoldPayloads = (topic: string | null): boolean =>
  topic !== SCHEMAS_TOPIC && decoderFor(topic, false) === undefined;

export class PayloadReader {
  readonly isInternal: boolean;
  /** Whether it has a source in which to look ids up. */
  readonly hasIds: boolean = false;
  private readonly sides: Partial<Record<Side, SideReader>> = {};

  constructor(set: SchemaSet | undefined, topic: string | null) {
    this.isInternal = !mayHoldPayloads(topic);
    if (!set || this.isInternal) return;
    const catalog = Catalog.of(set);
    this.hasIds = catalog.list.hasIds;
    this.sides = { key: new SideReader(catalog, topic, "key"), value: new SideReader(catalog, topic, "value") };
  }

  key(record: RecordCursor): Payload {
    return this.sides.key?.read(record, record.keyStart, record.keyLength);
  }

  value(record: RecordCursor): Payload {
    return this.sides.value?.read(record, record.valueStart, record.valueLength);
  }

  /** From the framing alone, as far as that can tell. */
  keySchema(record: RecordCursor): Framing {
    return this.sides.key?.framing(record, record.keyStart, record.keyLength);
  }

  valueSchema(record: RecordCursor): Framing {
    return this.sides.value?.framing(record, record.valueStart, record.valueLength);
  }

  /** In the record's bytes, past the framing, for the schema that was last found. */
  payloadStart(side: Side): number {
    return this.sides[side]?.payloadStart ?? 0;
  }

  /** Why a consumer could not read the record, if it could not. */
  problemOf(record: RecordCursor): string | undefined {
    return problemIn(this.key(record), this.value(record));
  }
}

export function problemIn(key: Framing, value: Framing): string | undefined {
  if (value && "problem" in value) return describeProblem("value", value);
  return key && "problem" in key ? describeProblem("key", key) : undefined;
}

export const describeProblem = (side: Side, { problem }: Undecodable): string =>
  problem.replace(/^it\b/, `the ${side}`);

class SideReader {
  private readonly frame = new FrameReader();
  /** Set if the registry has a subject for this side of the topic, so that everything in it should be encoded. */
  private readonly context: string | undefined;
  private readonly fixed: PayloadSchema | undefined;
  payloadStart = 0;

  constructor(
    private readonly catalog: Catalog,
    private readonly topic: string | null,
    private readonly side: Side,
  ) {
    this.context = topic === null ? undefined : catalog.subjects.get(`${topic}-${side}`);
    const fixed = catalog.list.fixed[side];
    // It was tried when it was loaded.
    this.fixed = fixed && (catalog.schemaOf(catalog.list.entries[fixed.entry], fixed.message) as PayloadSchema);
  }

  read(record: RecordCursor, start: number, length: number): Payload {
    if (length < 0) return undefined;
    if (this.fixed) return this.readFixed(this.fixed, record.bytes, start, length);
    const found = this.find(record, start, length);
    const payload =
      found && "schema" in found ? decode(found.schema, record.bytes, this.payloadStart, start + length) : found;
    return this.unlessPlainNumber(payload, length);
  }

  framing(record: RecordCursor, start: number, length: number): Framing {
    if (length < 0) return undefined;
    this.payloadStart = start;
    if (this.fixed) return { schema: this.fixed };
    return this.mayBeNumber(length) ? this.read(record, start, length) : this.find(record, start, length);
  }

  /** What Kafka's LongSerializer writes starts with zeros, as an id does. */
  private mayBeNumber(length: number): boolean {
    // With no subjects to go by, only keys are given the benefit of the doubt.
    return (
      length === LONG_BYTES && this.context === undefined && (this.side === "key" || this.catalog.subjects.size > 0)
    );
  }

  private unlessPlainNumber(payload: Payload, length: number): Payload {
    return payload && "problem" in payload && this.mayBeNumber(length) ? undefined : payload;
  }

  /** People often have the schema's file for records that also carry an id. */
  private readFixed(schema: PayloadSchema, bytes: Uint8Array, start: number, length: number): Payload {
    const bare = decode(schema, bytes, start, start + length, false);
    if (!("problem" in bare) || typeof this.frame.id(bytes, start, start + length) !== "number") return bare;
    if (schema.format === "PROTOBUF" && "problem" in this.messageIndexes()) return bare;
    const framed = decode(schema, bytes, this.frame.position, start + length);
    return "problem" in framed ? bare : framed;
  }

  private find(record: RecordCursor, start: number, length: number): Framing {
    const { catalog, frame } = this;
    if (!catalog.list.hasIds) return undefined;
    const header = idHeaderOf(record, this.side);
    const id = frame.id(record.bytes, header?.start ?? start, header?.end ?? start + length);
    const entry = id === undefined ? undefined : catalog.find(id, this.context);
    if (!entry) {
      const looksEncoded = header !== undefined || schemaIdOf(record.bytes, start, length) > 0;
      return looksEncoded || this.context !== undefined ? this.unknown(id, header !== undefined) : undefined;
    }
    const message = entry.format === "PROTOBUF" ? this.messageIndexes() : undefined;
    if (message && "problem" in message) return message;
    this.payloadStart = header ? start : frame.position;
    const schema = catalog.schemaOf(entry, message);
    return typeof schema === "string"
      ? { problem: `it needs ${nameOf(entry)}, which cannot be used: ${schema}` }
      : { schema };
  }

  private messageIndexes(): readonly number[] | Undecodable {
    try {
      return this.frame.messageIndexes();
    } catch {
      return { problem: "it has no valid Protobuf message indexes after its schema id" };
    }
  }

  private unknown(id: number | string | undefined, isInHeader: boolean): Undecodable {
    const { doubt } = this.catalog.list;
    if (id !== undefined)
      return { problem: `it has schema id ${id}, which is not among the schemas${doubt ? ` (${doubt})` : ""}` };
    if (isInHeader) return { problem: "it has a schema id header that holds no id" };
    return {
      problem: `it has no schema id (unknown magic byte), though the subject ${quoted(`${this.topic}-${this.side}`)} exists`,
      lacksId: true,
    };
  }
}

const nameOf = ({ id, guid, file }: SchemaEntry) => `schema ${file ? quoted(file.name) : (id ?? guid)}`;

function decode(
  schema: PayloadSchema,
  bytes: Uint8Array,
  start: number,
  end: number,
  hasId = true,
): NonNullable<Payload> {
  if (end - start > MAX_PAYLOAD_BYTES) return { problem: TOO_LARGE };
  const payload = Buffer.from(bytes.buffer, bytes.byteOffset + start, end - start);
  if (hasId && schema.isBareBytes) return { schema, value: Buffer.from(payload) };
  try {
    return { schema, value: schema.decode(payload) };
  } catch (error) {
    const name = `${FORMAT_NAMES[schema.format]}${schema.id === null ? "" : ` with schema ${schema.id}`}`;
    return { problem: `it does not decode as ${name}: ${reasonOf(error)}` };
  }
}
