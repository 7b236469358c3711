/**
 * The key table's memory: pages of entries (see entries.ts), which go to another thread or to disk as they are.
 *
 *   0  where the entries end   1  whether they are probes   2  the entries
 */
import { discard } from "../base/bytes.js";
import { refusal } from "../base/errors.js";

export type Page = Int32Array<ArrayBuffer>;

export interface FilledPages {
  /** Oldest first. */
  readonly pages: readonly Page[];
  /** Of all their entries and probes. */
  readonly count: number;
}

const END = 0;
const HOLDS_PROBES = 1;
const FIRST = 2;
/** An entry starts within the first 2^13 words of its page, however long the page is. */
const START_BITS = 13;

/** Destructure it where it is used, like `ENTRY`. */
export const PAGE = { END, HOLDS_PROBES, FIRST, START_BITS } as const;

const MIN_PAGE_WORDS = 64;
// So that the pages that are being filled, one for each shard, take a small part of the memory.
const MIN_PAGES = 2048;

export const hasRoom = (page: Page, at: number, wordCount: number): boolean =>
  at + wordCount <= page.length && at < 1 << START_BITS;

export const bytesOfPages = (pages: readonly Page[]): number => pages.reduce((sum, page) => sum + page.byteLength, 0);

export function allocateWords(count: number): Page {
  try {
    return new Int32Array(count);
  } catch {
    throw refusal({
      code: "out-of-memory",
      problem: "no memory is left for the keys",
      remedy: "lower `memoryBytes`, so that more keys go to disk",
    });
  }
}

/** Hands out pages and takes them back. Its user keeps `usedBytes` within `limitBytes`. */
export class PagePool {
  usedBytes = 0;
  readonly pageWords: number;
  private readonly spare: Page[] = [];

  constructor(readonly limitBytes: number) {
    this.pageWords = Math.min(Math.max(Math.floor(limitBytes / 4 / MIN_PAGES), MIN_PAGE_WORDS), 1 << START_BITS);
  }

  /** An empty page with room for so many words. A long entry gets one of just its size, since it would leave much unused. */
  takeFor(wordCount: number): Page {
    return this.take(wordCount > this.pageWords / 4 ? FIRST + wordCount : this.pageWords);
  }

  take(length: number): Page {
    // Spare pages make way for one of another size, so that the two together stay within the limit.
    if (length !== this.pageWords) free(this.spare.splice(-Math.ceil(length / this.pageWords)));
    const page =
      this.spare.length > 0 && length === this.pageWords ? (this.spare.pop() as Page) : allocateWords(length);
    page[END] = FIRST;
    this.usedBytes += page.byteLength;
    return page;
  }

  giveBack(pages: readonly Page[]): void {
    this.usedBytes -= bytesOfPages(pages);
    for (const page of pages) if (page.length === this.pageWords) this.spare.push(page);
    free(pages.filter((page) => page.length !== this.pageWords));
  }

  /** Frees the pages that were given back. */
  close(): void {
    free(this.spare.splice(0));
  }
}

// Node compares each buffer of a call with all those before it.
const FREED_AT_ONCE = 256;

function free(pages: readonly Page[]): void {
  for (let first = 0; first < pages.length; first += FREED_AT_ONCE)
    discard(pages.slice(first, first + FREED_AT_ONCE).map(({ buffer }) => buffer));
}
