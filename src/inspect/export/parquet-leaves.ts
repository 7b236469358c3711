/**
 * The flat columns of a row group while it fills. They hold numbers and bytes where they can: strings and bigints would outlive
 * the young generation, and collecting them would take longer than the rest of an export.
 */

import type { ByteBuilder } from "../../base/bytes.js";
import type { SchemaElement } from "./parquet-types.js";

/** From the top column down. */
export type Path = readonly SchemaElement[];

/** One flat column of a row group, as the library takes it. */
export interface ColumnChunk {
  readonly path: Path;
  readonly values: unknown[];
  readonly definitionLevels: number[];
  readonly repetitionLevels?: number[];
  /** By default a dictionary is used where that pays. */
  readonly encoding?: "PLAIN" | "DELTA_BINARY_PACKED";
  /** They would hold on to a key or value, whatever its size, until the footer is written. So only numbers get them. */
  readonly hasStatistics?: boolean;
}

export const definitionLevelOf = (path: Path): number =>
  path.filter((step) => step.repetition_type !== "REQUIRED").length;
export const repetitionLevelOf = (path: Path): number =>
  path.filter((step) => step.repetition_type === "REPEATED").length;

/** Beyond these, a column's texts are taken not to repeat. */
const MAX_KNOWN_TEXTS = 256;
const MAX_KNOWN_LENGTH = 100;

export class Leaf {
  private values: unknown[] = [];
  private definitionLevels: number[] = [];
  private repetitionLevels: number[] = [];
  private readonly isInList: boolean;
  private readonly type: SchemaElement["type"];
  /** One string for each text, as long as there are few. */
  private knownTexts: Map<string, string> | undefined = new Map();

  constructor(
    readonly path: Path,
    private readonly arena: ByteBuilder,
  ) {
    this.isInList = repetitionLevelOf(path) > 0;
    this.type = path[path.length - 1].type;
  }

  /** An INT64 may be a number. Bytes are copied. */
  add(value: unknown, definitionLevel: number, repetitionLevel: number): void {
    this.values.push(this.type === "BYTE_ARRAY" && value !== null ? this.store(value as string | Uint8Array) : value);
    this.definitionLevels.push(definitionLevel);
    if (this.isInList) this.repetitionLevels.push(repetitionLevel);
  }

  /** Empties it. The chunk is valid until the arena changes. */
  take(): ColumnChunk {
    const { path, values, definitionLevels, repetitionLevels, type, arena } = this;
    [this.values, this.definitionLevels, this.repetitionLevels] = [[], [], []];
    const chunk = { path, values, definitionLevels, repetitionLevels };
    if (type === "INT64") return { ...chunk, values: values.map((it) => (typeof it === "number" ? BigInt(it) : it)) };
    if (type !== "BYTE_ARRAY" || this.knownTexts) return chunk;
    const { buffer } = arena.bytes;
    const borrow = (at: unknown) =>
      typeof at === "number" ? new Uint8Array(buffer, at + 4, arena.view.getInt32(at)) : at;
    return { ...chunk, values: values.map(borrow), encoding: "PLAIN" };
  }

  /** Gives a known text, or else the position in the arena of a length and the bytes. */
  private store(value: string | Uint8Array): string | number {
    const { arena, knownTexts } = this;
    if (knownTexts && typeof value === "string" && value.length <= MAX_KNOWN_LENGTH) {
      const known = knownTexts.get(value);
      if (known !== undefined) return known;
      if (knownTexts.size < MAX_KNOWN_TEXTS) {
        // A copy, since a string may be a slice that holds on to its whole record.
        const text = Buffer.from(value).toString();
        knownTexts.set(text, text);
        return text;
      }
    }
    this.knownTexts = undefined;
    const at = arena.claim(4);
    if (typeof value === "string") arena.text(value);
    else arena.append(value);
    arena.view.setInt32(at, arena.length - at - 4);
    return at;
  }
}
