import { dataViewOf } from "../base/bytes.js";
import { refusal } from "../base/errors.js";
import { crc32c } from "../codec/crc.js";
import type { Context } from "../io/context.js";
import { ScratchFile } from "../io/scratch-file.js";
import { PAGE, type Page, type PagePool } from "./pages.js";
import { scratchDirectory } from "./scratch-directory.js";

/** A page on disk. */
export interface SpilledPage {
  readonly position: number;
  readonly usedWords: number;
  /** Of the page that held them. */
  readonly length: number;
  /** A key that came back changed could be taken for another, and cost that one its record. */
  readonly crc: number;
}

const bytesOf = (page: Page, wordCount: number) => new Uint8Array(page.buffer, 0, 4 * wordCount);
const crcOf = (bytes: Uint8Array) => crc32c(bytes, dataViewOf(bytes), 0, bytes.length);

/** The pages for which there is no memory. Its scratch file is made when the first one comes. */
export class KeySpill {
  private file: ScratchFile | undefined;

  constructor(private readonly context: Context) {}

  write(page: Page): SpilledPage {
    this.file ??= new ScratchFile(this.context.disk, scratchDirectory(this.context));
    const usedWords = page[PAGE.END];
    const bytes = bytesOf(page, usedWords);
    this.context.charge(bytes.length);
    return { position: this.file.append(bytes), usedWords, length: page.length, crc: crcOf(bytes) };
  }

  read({ position, usedWords, length, crc }: SpilledPage, pool: PagePool): Page {
    const page = pool.take(length);
    const bytes = bytesOf(page, usedWords);
    this.file?.read(bytes, position);
    this.context.charge(bytes.length);
    if (crcOf(bytes) === crc) return page;
    throw refusal({
      code: "io-error",
      problem: "the scratch file does not hold what was written to it",
      remedy: "name another disk in `scratch`",
    });
  }

  close(): void {
    this.file?.close();
  }
}
