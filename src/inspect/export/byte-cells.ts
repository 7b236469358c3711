/** Byte strings for a row group. As objects they would outlive the young generation, which doubles the time of an export. */

import type { ByteBuilder } from "../../base/bytes.js";

export class ByteCells {
  /** Each cell's start in the arena and its length, which is -1 for null. */
  private readonly ranges: number[] = [];

  constructor(private readonly arena: ByteBuilder) {}

  add(bytes: Uint8Array, start: number, length: number): void {
    this.ranges.push(this.arena.length, length);
    if (length > 0) this.arena.append(bytes, start, start + length);
  }

  /** Valid until the arena changes. */
  borrow(): (Uint8Array | null)[] {
    const { ranges } = this;
    const { buffer } = this.arena.bytes;
    const cells = new Array(ranges.length / 2);
    for (let slot = 0; slot < ranges.length; slot += 2)
      cells[slot >> 1] = ranges[slot + 1] < 0 ? null : new Uint8Array(buffer, ranges[slot], ranges[slot + 1]);
    return cells;
  }

  clear(): void {
    this.ranges.length = 0;
  }
}
