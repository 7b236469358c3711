/**
 * The flat columns of a row group while it fills. They hold numbers and bytes rather than strings and views:
 * objects for a whole row group outlive the young generation, and collecting them takes longer than the rest of an export.
 */

import type { ByteBuilder } from "../../base/bytes.js";
import type { SchemaElement } from "./parquet-types.js";

/** From the top column down. */
export type Path = readonly SchemaElement[];

/** What a leaf has gathered, as plain data. */
export interface Cells {
  readonly path: Path;
  /** Those that are not null. For bytes and text: a slot in `dictionary`, or else the position of a length and bytes in the arena. */
  readonly values: unknown[];
  readonly dictionary: string[] | undefined;
  readonly definitionLevels: Uint8Array;
  readonly repetitionLevels: Uint8Array;
}

export const definitionLevelOf = (path: Path): number =>
  path.filter((step) => step.repetition_type !== "REQUIRED").length;
export const repetitionLevelOf = (path: Path): number =>
  path.filter((step) => step.repetition_type === "REPEATED").length;

export const LENGTH_BYTES = 4;
/** Beyond these, a column's texts are taken not to repeat. */
const MAX_KNOWN_TEXTS = 256;
const MAX_KNOWN_LENGTH = 100;

export class Leaf {
  cellCount = 0;
  /** That of a value that is present. */
  private readonly definitionLevel: number;
  private readonly values: unknown[] = [];
  private valueCount = 0;
  private definitionLevels = new Uint8Array(16);
  private repetitionLevels = new Uint8Array(16);
  private knownTexts: Map<string, number> | undefined;

  constructor(
    readonly path: Path,
    private readonly arena: ByteBuilder,
  ) {
    this.definitionLevel = definitionLevelOf(path);
    if (path[path.length - 1].converted_type === "UTF8") this.knownTexts = new Map();
  }

  /** For a value that is present only as far as `definitionLevel` says. */
  addNull(definitionLevel = 0, repetitionLevel = 0): void {
    if (this.cellCount === this.definitionLevels.length) {
      this.definitionLevels = doubled(this.definitionLevels);
      this.repetitionLevels = doubled(this.repetitionLevels);
    }
    this.definitionLevels[this.cellCount] = definitionLevel;
    this.repetitionLevels[this.cellCount++] = repetitionLevel;
  }

  /** An INT64 may be a number. Bytes are copied. */
  add(value: unknown, repetitionLevel = 0): void {
    if (typeof value === "string") this.push(this.slotOf(value) ?? this.storeText(value), repetitionLevel);
    else if (value instanceof Uint8Array) this.addBytes(value, 0, value.length, repetitionLevel);
    else this.push(value, repetitionLevel);
  }

  addBytes(bytes: Uint8Array, start: number, length: number, repetitionLevel = 0): void {
    this.push(this.arena.length, repetitionLevel);
    this.arena.int32(length);
    this.arena.append(bytes, start, start + length);
  }

  /** Empties it. */
  take(): Cells {
    const { path, knownTexts, cellCount, valueCount } = this;
    this.cellCount = this.valueCount = 0;
    return {
      path,
      values: this.values.slice(0, valueCount),
      dictionary: knownTexts?.size ? [...knownTexts.keys()] : undefined,
      definitionLevels: this.definitionLevels.slice(0, cellCount),
      repetitionLevels: this.repetitionLevels.slice(0, cellCount),
    };
  }

  private push(value: unknown, repetitionLevel: number): void {
    this.values[this.valueCount++] = value;
    this.addNull(this.definitionLevel, repetitionLevel);
  }

  /** Gives the dictionary up once it would grow too large. */
  private slotOf(text: string): number | undefined {
    const { knownTexts, values } = this;
    const known = knownTexts?.get(text);
    if (!knownTexts || known !== undefined) return known;
    // A copy, since a string may be a slice that holds on to its whole record.
    if (knownTexts.size < MAX_KNOWN_TEXTS && text.length <= MAX_KNOWN_LENGTH)
      return knownTexts.set(structuredClone(text), knownTexts.size).size - 1;
    const positions = Array.from(knownTexts.keys(), (earlier) => this.storeText(earlier));
    for (let slot = 0; slot < this.valueCount; slot++) values[slot] = positions[values[slot] as number];
    this.knownTexts = undefined;
    return undefined;
  }

  private storeText(text: string): number {
    const { arena } = this;
    const position = arena.claim(LENGTH_BYTES);
    arena.text(text);
    arena.view.setInt32(position, arena.length - position - LENGTH_BYTES);
    return position;
  }
}

function doubled(levels: Uint8Array): Uint8Array<ArrayBuffer> {
  const grown = new Uint8Array(2 * levels.length);
  grown.set(levels);
  return grown;
}
