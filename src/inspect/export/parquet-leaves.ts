/**
 * The flat columns of a row group while it fills. They hold numbers and bytes, and make objects for only one page at a time:
 * objects for a whole row group outlive the young generation, and collecting them takes longer than the rest of an export.
 */

import { unconvertDecimal } from "hyparquet-writer/src/unconvert.js";
import { type ByteBuilder, KiB } from "../../base/bytes.js";
import type { SchemaElement } from "./parquet-types.js";

/** From the top column down. */
export type Path = readonly SchemaElement[];

/** Some whole rows of a leaf. `values` has those that are not null. */
export interface Page {
  readonly values: unknown[];
  readonly definitionLevels: Uint8Array;
  readonly repetitionLevels: Uint8Array;
}

export const definitionLevelOf = (path: Path): number =>
  path.filter((step) => step.repetition_type !== "REQUIRED").length;
export const repetitionLevelOf = (path: Path): number =>
  path.filter((step) => step.repetition_type === "REPEATED").length;

/** The library makes a buffer for each page by doubling. This stays within 64 KiB, which is all that Snappy looks at. */
const PAGE_BYTES = 48 * KiB;
const NUMBER_BYTES = 8;
const LENGTH_BYTES = 4;
/** Beyond these, a column's texts are taken not to repeat. */
const MAX_KNOWN_TEXTS = 256;
const MAX_KNOWN_LENGTH = 100;

export class Leaf {
  readonly element: SchemaElement;
  /** That of a value that is present. */
  readonly definitionLevel: number;
  cellCount = 0;
  valueCount = 0;
  /** For bytes and text: a slot in `knownTexts` if there are those, or else the position of a length and bytes in the arena. */
  private readonly values: unknown[] = [];
  private definitionLevels = new Uint8Array(16);
  private repetitionLevels = new Uint8Array(16);
  private knownTexts: Map<string, number> | undefined;

  constructor(
    readonly path: Path,
    private readonly arena: ByteBuilder,
  ) {
    this.element = path[path.length - 1];
    this.definitionLevel = definitionLevelOf(path);
    if (this.element.converted_type === "UTF8") this.knownTexts = new Map();
  }

  /** If there is one, pages hold slots in it. */
  get dictionary(): string[] | undefined {
    return this.knownTexts?.size ? [...this.knownTexts.keys()] : undefined;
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

  /** Of a leaf of numbers. */
  bounds(): { min: number; max: number } | undefined {
    const bounds = { min: Number.POSITIVE_INFINITY, max: Number.NEGATIVE_INFINITY };
    for (let slot = 0; slot < this.valueCount; slot++) {
      bounds.min = Math.min(bounds.min, this.values[slot] as number);
      bounds.max = Math.max(bounds.max, this.values[slot] as number);
    }
    return this.valueCount > 0 ? bounds : undefined;
  }

  /** Each is valid until the leaf or the arena changes. With `keepsNumbers`, an INT64 is not made a bigint. */
  *pages(keepsNumbers: boolean): Generator<Page> {
    for (let [start, firstValue] = [0, 0]; start < this.cellCount; ) {
      const values: unknown[] = [];
      const end = this.fillPage(values, start, firstValue, keepsNumbers);
      const [definitionLevels, repetitionLevels] = [this.definitionLevels, this.repetitionLevels].map((levels) =>
        levels.subarray(start, end),
      );
      yield { values, definitionLevels, repetitionLevels };
      [start, firstValue] = [end, firstValue + values.length];
    }
  }

  clear(): void {
    this.cellCount = this.valueCount = 0;
  }

  /** Gives the cell after the page's last. */
  private fillPage(page: unknown[], start: number, firstValue: number, keepsNumbers: boolean): number {
    const { values, definitionLevels, repetitionLevels, element, cellCount, definitionLevel } = this;
    const { view } = this.arena;
    const { buffer } = view;
    const isInArena = element.type === "BYTE_ARRAY" && !this.knownTexts;
    const needsBigint = element.type === "INT64" && !keepsNumbers;
    let cell = start;
    for (let size = 0; cell < cellCount && (size < PAGE_BYTES || repetitionLevels[cell] > 0); cell++) {
      if (definitionLevels[cell] < definitionLevel) continue;
      const value = values[firstValue + page.length] as number;
      const length = isInArena ? view.getInt32(value) : 0;
      size += isInArena ? LENGTH_BYTES + length : NUMBER_BYTES;
      if (isInArena) page.push(new Uint8Array(buffer, value + LENGTH_BYTES, length));
      else if (element.type_length) page.push(unconvertDecimal(element, BigInt(value)));
      else page.push(needsBigint ? BigInt(value) : value);
    }
    return cell;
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
