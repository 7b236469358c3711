/** What the three formats have in common: their input, their output and the limits on one key or value. */

import { MiB } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { printable } from "../../base/shell.js";
import { excerpt } from "../files/text.js";
import type { AvroRoot } from "./avro.js";
import type { DataType } from "./types.js";
import type { DecodedValue } from "./values.js";

export type SchemaFormat = "AVRO" | "PROTOBUF" | "JSON";

/** From a registry's `schemaType`, which it leaves out for Avro. */
export const formatNamed = (name: unknown): SchemaFormat => (name === "PROTOBUF" || name === "JSON" ? name : "AVRO");

/** A schema that another may refer to. The name is what an `import` or a `$ref` calls it. */
export interface NamedText {
  readonly name: string;
  readonly text: string;
}

export interface Decoder {
  readonly type: DataType;
  /** The Avro schema that is just "bytes", whose values Confluent's serializers write with no length. */
  readonly isBareBytes?: boolean;
  readonly avro?: AvroRoot;
  /** The value holds no view of `bytes`. Whatever it throws is the fault of the payload. */
  decode(bytes: Buffer): DecodedValue;
}

/** Only a Protobuf schema has several: it takes the message's indexes or name, and gives the first without them. */
export type DecoderChoice = (message?: readonly number[] | string) => Decoder;

/** Whatever this or its result throws is the fault of the schema. */
export type Compiler = (text: string, references: readonly NamedText[]) => DecoderChoice;

export const MAX_PAYLOAD_BYTES = 16 * MiB;
export const TOO_LARGE = `it is larger than the limit of ${MAX_PAYLOAD_BYTES} bytes for decoding`;
export const MAX_DEPTH = 100;
const MAX_VALUES = 4_000_000;

export const tooDeep = (): MalformedError => new MalformedError(`it is nested more than ${MAX_DEPTH} levels deep`);

/** For naming, in a message, something that a schema holds. */
export const quoted = (name: unknown): string => printable(excerpt(String(name)));

/** The only kind of name that goes into code that a library generates. */
export const numbered = (letter: "f" | "M" | "o", number: number): string => letter + number;

/** A name takes no bytes of a payload, and is printed with each value. So a long one counts as several values. */
export const costOfNames = (names: readonly string[]): number =>
  names.reduce((sum, name) => sum + 1 + (name.length >> 4), 0);

/** Counts what one payload unfolds to. Its length is no bound on that, since a value may take no bytes. */
export class Budget {
  private depth = 0;
  private values = 0;

  start(values = MAX_VALUES): void {
    this.depth = 0;
    this.values = Math.min(values, MAX_VALUES);
  }

  spend(values: number): void {
    if (!(values <= this.values)) throw new MalformedError("it claims more values than its size allows");
    this.values -= values;
  }

  enter(): void {
    if (++this.depth > MAX_DEPTH) throw tooDeep();
  }

  leave(): void {
    this.depth--;
  }
}
