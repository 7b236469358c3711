import { firstWhere } from "../base/search.js";

const PAGE_OFFSETS = 2 ** 16;
/** So many 16-bit words hold either a page's bitmap or a list of as many offsets. */
const BITMAP_WORDS = PAGE_OFFSETS / 16;

interface Page {
  /** A sorted list of `count` offsets, until it would be as large as the bitmap that then replaces it. */
  words: Uint16Array;
  count: number;
}

/** A set of offsets that is small both where they lie close together and where compaction has left wide gaps. */
export class OffsetSet {
  private readonly pages = new Map<number, Page>();

  add(offset: number): void {
    if (this.has(offset)) return;
    let page = this.pages.get(Math.floor(offset / PAGE_OFFSETS));
    if (!page) this.pages.set(Math.floor(offset / PAGE_OFFSETS), (page = { words: new Uint16Array(4), count: 0 }));
    if (page.count === page.words.length && page.count <= BITMAP_WORDS) page.words = grown(page.words);
    const low = offset & (PAGE_OFFSETS - 1);
    if (page.count >= BITMAP_WORDS) {
      setBit(page.words, low);
    } else {
      const at = firstAtLeast(page, low);
      page.words.copyWithin(at + 1, at, page.count)[at] = low;
    }
    page.count++;
  }

  has(offset: number): boolean {
    const page = this.pages.get(Math.floor(offset / PAGE_OFFSETS));
    if (!page) return false;
    const low = offset & (PAGE_OFFSETS - 1);
    if (page.count > BITMAP_WORDS) return (page.words[low >> 4] & (1 << (low & 15))) !== 0;
    const at = firstAtLeast(page, low);
    return at < page.count && page.words[at] === low;
  }
}

function setBit(bitmap: Uint16Array, bit: number): void {
  bitmap[bit >> 4] |= 1 << (bit & 15);
}

function grown(list: Uint16Array): Uint16Array {
  const words = new Uint16Array(Math.min(2 * list.length, BITMAP_WORDS));
  if (list.length < BITMAP_WORDS) words.set(list);
  else for (const low of list) setBit(words, low);
  return words;
}

const firstAtLeast = ({ words, count }: Page, low: number): number => firstWhere(count, (slot) => words[slot] >= low);
