import { discard } from "../base/bytes.js";
import type { Context } from "../io/context.js";
import { recruit, type Submission, submit } from "../parallel/pool.js";
import type { Task } from "../parallel/task.js";
import { Entry } from "./entries.js";
import { fold, type KeyRules } from "./fold.js";
import type { FilledPages } from "./pages.js";
import { KeyTable } from "./table.js";

const ORDINAL = 0;

/** Gets ordinals some at a time: cache misses in a bitmap overlap only in a loop of their own. */
type Supersede = (ordinals: Float64Array) => void;

/** Finds the records that a later one with the same key supersedes. All threads make its entries, and all fold them. */
export class LatestKeys extends KeyTable {
  private readonly found: Found;

  constructor(context: Context, supersede: Supersede) {
    const found = new Found(new Float64Array(1024), supersede);
    super(context, rulesFor(found), context.threads, (pages) => submitFold(context, pages, supersede));
    this.found = found;
  }

  /** Entries in the order of the log, each with its record's ordinal less `firstOrdinal`. */
  addRecords(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    this.addEntries(rebased(words, start, end, firstOrdinal), start, end);
  }

  /** The same for records that supersede nothing, and are superseded if their key is anywhere. They come last of all. */
  probeRecords(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    this.probeEntries(rebased(words, start, end, firstOrdinal), start, end);
  }

  override async finish(): Promise<number> {
    const distinctKeys = await super.finish();
    this.found.flush();
    return distinctKeys;
  }
}

class Found {
  count = 0;

  /** Without `take`, there must be room for all. */
  constructor(
    private readonly ordinals: Float64Array,
    private readonly take?: Supersede,
  ) {}

  add(entry: Entry): void {
    if (this.count === this.ordinals.length) this.flush();
    this.ordinals[this.count++] = entry.get(ORDINAL);
  }

  flush(): void {
    this.take?.(this.ordinals.subarray(0, this.count));
    this.count = 0;
  }
}

const rulesFor = (found: Found): KeyRules => ({
  fields: 1,
  merge(stored, later) {
    found.add(stored);
    stored.take(ORDINAL, later);
  },
  match: (_, probe) => found.add(probe),
});

/** Pages as they cross threads. */
interface Parcel {
  readonly buffers: readonly ArrayBuffer[];
  readonly count: number;
}

/** `buffer` holds the ordinals of the records that were found superseded. */
type FoldedParcel = Parcel & { readonly buffer: ArrayBuffer; readonly supersededCount: number };

const unpack = ({ buffers, count }: Parcel): FilledPages => ({
  pages: buffers.map((buffer) => new Int32Array(buffer)),
  count,
});

export const foldLatest: Task<Parcel, FoldedParcel> = {
  module: import.meta.url,
  name: "foldLatest",
  // It uses the workers that reading the log has started.
  bytesPerWorker: Number.POSITIVE_INFINITY,
  isBrief: true,
  async run(_context, parcel) {
    const ordinals = new Float64Array(parcel.count);
    const found = new Found(ordinals);
    const count = fold(unpack(parcel), rulesFor(found));
    return { buffers: parcel.buffers, count, buffer: ordinals.buffer, supersededCount: found.count };
  },
};

function submitFold(
  context: Context,
  { pages, count }: FilledPages,
  supersede: Supersede,
): Submission<FilledPages> | undefined {
  if (recruit(context, foldLatest, 0) === 1) return undefined;
  const { result, cancel } = submit(context, foldLatest, { buffers: pages.map(({ buffer }) => buffer), count }, 0);
  const take = (folded: FoldedParcel) => {
    supersede(new Float64Array(folded.buffer, 0, folded.supersededCount));
    discard([folded.buffer]);
    return unpack(folded);
  };
  return { result: () => result().then(take), cancel };
}

function rebased(words: Int32Array, start: number, end: number, firstOrdinal: number): Int32Array {
  for (const entry = new Entry(1).point(words, start); entry.at < end; entry.at += entry.wordCount)
    entry.increase(ORDINAL, firstOrdinal);
  return words;
}
