/**
 * Spreads nested values over Parquet's flat columns. Each cell has a definition level, which says how many of the optional
 * steps on its path are present, and a repetition level, which says in which list it starts a new item. The library can work
 * these out too, but it walks each value once for each column, and takes longer than all the rest of an export.
 */

import type { ByteBuilder } from "../../base/bytes.js";
import type { DataField, DataType } from "../../codec/payload/types.js";
import { type DecodedValue, isDecodedObject } from "../../codec/payload/values.js";
import { definitionLevelOf, Leaf, type Path, repetitionLevelOf } from "./parquet-leaves.js";
import { type SchemaElement, STRING, shapeOf, type Tally } from "./parquet-types.js";

export interface Column {
  readonly leaves: readonly Leaf[];
  readonly add: (value: DecodedValue | undefined, repetitionLevel: number) => void;
}

/** `add` gets no null. It adds nothing, and returns false, for a value of another type. */
interface Part {
  readonly leaves: readonly Leaf[];
  readonly add: (value: NonNullable<DecodedValue>, repetitionLevel: number) => boolean;
}

/** Makes the columns of one row group. */
export class Columns {
  constructor(
    private readonly tally: Tally,
    private readonly arena: ByteBuilder,
  ) {}

  of(name: string, type: DataType, parent: Path = []): Column {
    const { tally } = this;
    const { leaves, add } = this.partOf({ name, repetition_type: "OPTIONAL" }, type, parent);
    const addNull = this.filler(leaves, parent);
    return {
      leaves,
      add(value, repetitionLevel) {
        if (value !== null && value !== undefined) {
          if (add(value, repetitionLevel)) return;
          tally.isInexact = true;
        }
        addNull(repetitionLevel);
      },
    };
  }

  /** For a value that is present only as far as `path`. */
  private filler(leaves: readonly Leaf[], path: Path): (repetitionLevel: number) => void {
    const definitionLevel = definitionLevelOf(path);
    return (repetitionLevel) => {
      this.tally.cells += leaves.length;
      for (const leaf of leaves) leaf.addNull(definitionLevel, repetitionLevel);
    };
  }

  private partOf(head: SchemaElement, type: DataType, parent: Path): Part {
    // Parquet has no group without fields.
    if (type.kind === "record" && type.fields.length > 0)
      return this.record(type.fields, [...parent, { ...head, num_children: type.fields.length }]);
    if (type.kind !== "array" && type.kind !== "map") return this.single(head, type, parent);
    const kind = type.kind === "array" ? "LIST" : "MAP";
    const path = [...parent, { ...head, converted_type: kind, logical_type: { type: kind }, num_children: 1 } as const];
    return type.kind === "array" ? this.list(type.items, path) : this.map(type.values, path);
  }

  private single(head: SchemaElement, type: DataType, parent: Path): Part {
    const { tally } = this;
    const [element, convert] = shapeOf(type);
    const leaf = new Leaf([...parent, { ...head, ...element }], this.arena);
    const add: Part["add"] = (value, repetitionLevel) => {
      const cell = convert(value, tally);
      if (cell === undefined) return false;
      tally.cells++;
      leaf.add(cell, repetitionLevel);
      return true;
    };
    return { leaves: [leaf], add };
  }

  private record(fields: readonly DataField[], path: Path): Part {
    const columns = fields.map(({ name, type }) => ({ name, ...this.of(name, type, path) }));
    const add: Part["add"] = (record, repetitionLevel) => {
      if (!isDecodedObject(record)) return false;
      let found = 0;
      for (const { name, add } of columns) {
        const isPresent = Object.hasOwn(record, name);
        if (isPresent) found++;
        add(isPresent ? record[name] : null, repetitionLevel);
      }
      // JSON may have fields that its schema does not name.
      if (found < Object.keys(record).length) this.tally.isInexact = true;
      return true;
    };
    return { leaves: columns.flatMap(({ leaves }) => leaves), add };
  }

  private list(type: DataType, path: Path): Part {
    const itemPath: Path = [...path, { name: "list", repetition_type: "REPEATED", num_children: 1 }];
    const items = this.of("element", type, itemPath);
    const [addEmpty, ownLevel] = [this.filler(items.leaves, path), repetitionLevelOf(itemPath)];
    const add: Part["add"] = (list, repetitionLevel) => {
      if (!Array.isArray(list)) return false;
      if (list.length === 0) addEmpty(repetitionLevel);
      for (let slot = 0; slot < list.length; slot++) items.add(list[slot], slot === 0 ? repetitionLevel : ownLevel);
      return true;
    };
    return { leaves: items.leaves, add };
  }

  private map(type: DataType, path: Path): Part {
    const entryPath: Path = [...path, { name: "key_value", repetition_type: "REPEATED", num_children: 2 }];
    const keys = new Leaf([...entryPath, { name: "key", repetition_type: "REQUIRED", ...STRING }], this.arena);
    const values = this.of("value", type, entryPath);
    const leaves = [keys, ...values.leaves];
    const [addEmpty, ownLevel] = [this.filler(leaves, path), repetitionLevelOf(entryPath)];
    const add: Part["add"] = (map, repetitionLevel) => {
      if (!isDecodedObject(map)) return false;
      const names = Object.keys(map);
      if (names.length === 0) addEmpty(repetitionLevel);
      this.tally.cells += names.length;
      for (const [slot, name] of names.entries()) {
        const level = slot === 0 ? repetitionLevel : ownLevel;
        keys.add(name, level);
        values.add(map[name], level);
      }
      return true;
    };
    return { leaves, add };
  }
}
