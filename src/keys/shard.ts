import { allocateWords, bytesOfPages, type FilledPages, PAGE, type Page, type PagePool } from "./pages.js";
import type { KeySpill, SpilledPage } from "./spill.js";

const { END, FIRST } = PAGE;

const NO_PAGE = allocateWords(FIRST).fill(FIRST);

/** The entries whose hashes begin alike, oldest first: those on disk, those that are being folded, and those in `pages`. */
export class Shard {
  spilled: SpilledPage[] = [];
  spilledCount = 0;
  /** Set while another thread has some of its pages. Until they are back, no others can be folded or spilled. */
  folding: { readonly done: Promise<void>; cancel(): void } | undefined;
  pages: Page[] = [];
  /** The one that takes the next entry, if it has room. */
  last = NO_PAGE;
  /** Of the entries and probes in `pages`, and of the memory that those take. */
  count = 0;
  bytes = 0;
  /** The same, as the last fold left them. */
  foldedCount = 0;
  foldedBytes = 0;

  /** What its spilled pages would take in memory. */
  get spilledBytes(): number {
    return this.spilled.reduce((sum, { length }) => sum + 4 * length, 0);
  }

  addPage(page: Page): void {
    this.pages.push(page);
    this.bytes += page.byteLength;
    this.last = page;
  }

  /** The next entry will start a page. */
  closePage(): void {
    this.last = NO_PAGE;
  }

  takeAll(): FilledPages {
    const { pages, count } = this;
    this.pages = [];
    this.count = this.bytes = this.foldedCount = this.foldedBytes = 0;
    this.closePage();
    return { pages, count };
  }

  /** Puts folded pages before those that have been added since they were taken. */
  putBack({ pages, count }: FilledPages, pool: PagePool): void {
    pool.giveBack(pages.filter((page) => page[END] === FIRST));
    const filled = pages.filter((page) => page[END] > FIRST);
    this.prepend({ pages: filled, count });
    this.foldedCount = count;
    this.foldedBytes = bytesOfPages(filled);
  }

  spill(spill: KeySpill, pool: PagePool): void {
    for (const page of this.pages) this.spilled.push(spill.write(page));
    this.spilledCount += this.count;
    pool.giveBack(this.takeAll().pages);
  }

  load(spill: KeySpill, pool: PagePool): void {
    this.prepend({ pages: this.spilled.splice(0).map((page) => spill.read(page, pool)), count: this.spilledCount });
    this.spilledCount = 0;
  }

  private prepend({ pages, count }: FilledPages): void {
    this.pages = pages.concat(this.pages);
    this.count += count;
    this.bytes += bytesOfPages(pages);
  }
}
