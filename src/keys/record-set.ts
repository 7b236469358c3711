const PAGE_BITS = 2 ** 16;

/** Stands for every page that has filled up, so that a log of billions of superseded records takes next to no memory. */
const FULL_PAGE = new Int32Array(PAGE_BITS / 32).fill(-1);

/** A bitmap over record ordinals: the first record of a pass is 0, the next 1, whatever gaps their offsets have. */
export class RecordSet {
  size = 0;
  private readonly pages: (Int32Array | undefined)[] = [];
  private readonly pageSizes: number[] = [];

  /** A set of the bits that `slice` gave, to be read only. */
  static of(bits: Int32Array): RecordSet {
    const set = new RecordSet();
    for (let start = 0; start < bits.length; start += PAGE_BITS / 32)
      set.pages.push(bits.subarray(start, start + PAGE_BITS / 32));
    set.size = set.count(0, 32 * bits.length);
    return set;
  }

  /** The ordinals from `start` up to `end` as plain data, in which `start` becomes `start % 32`. */
  slice(start: number, end = this.pages.length * PAGE_BITS): Int32Array {
    const first = start - (start % 32);
    const words = new Int32Array(Math.max(Math.ceil((end - first) / 32), 0));
    for (let word = 0; word < words.length; word++) words[word] = this.wordAt(first + 32 * word);
    return words;
  }

  /** Returns whether it is new. */
  add(ordinal: number): boolean {
    const slot = Math.floor(ordinal / PAGE_BITS);
    const page = this.pages[slot] ?? this.addPage(slot);
    const word = (ordinal & (PAGE_BITS - 1)) >>> 5;
    const bit = 1 << (ordinal & 31);
    if (page[word] & bit) return false;
    page[word] |= bit;
    this.size++;
    if (++this.pageSizes[slot] === PAGE_BITS) this.pages[slot] = FULL_PAGE;
    return true;
  }

  has(ordinal: number): boolean {
    const page = this.pages[Math.floor(ordinal / PAGE_BITS)];
    return page !== undefined && (page[(ordinal & (PAGE_BITS - 1)) >>> 5] & (1 << (ordinal & 31))) !== 0;
  }

  /** How many of the ordinals from `start` up to, but not including, `end` are in the set. */
  count(start: number, end: number): number {
    let count = 0;
    for (let ordinal = start; ordinal < end; ) {
      const width = Math.min(32 - (ordinal & 31), end - ordinal);
      const word = this.wordAt(ordinal);
      count += countBits((word >>> (ordinal & 31)) << (32 - width));
      ordinal += width;
    }
    return count;
  }

  /** In ascending order. */
  forEach(visit: (ordinal: number) => void): void {
    this.pages.forEach((page, slot) => {
      page?.forEach((word, at) => {
        for (let rest = word; rest !== 0; rest &= rest - 1)
          visit(slot * PAGE_BITS + at * 32 + 31 - Math.clz32(rest & -rest));
      });
    });
  }

  private wordAt(ordinal: number): number {
    return this.pages[Math.floor(ordinal / PAGE_BITS)]?.[(ordinal & (PAGE_BITS - 1)) >>> 5] ?? 0;
  }

  private addPage(slot: number): Int32Array {
    while (this.pages.length <= slot) {
      this.pages.push(undefined);
      this.pageSizes.push(0);
    }
    return (this.pages[slot] = new Int32Array(PAGE_BITS / 32));
  }
}

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
