/** What a reader should know about a batch or record before trusting it. Inside kseg, a set of marks is a bit mask. */
export const MARK = {
  aborted: 1,
  undecided: 2,
  "below-log-start": 4,
  "bad-crc": 8,
  "bad-offsets": 16,
  "in-doubt": 32,
} as const;

type Mark = keyof typeof MARK;

const NAMES = Object.keys(MARK) as Mark[];

/** The names in each mask. */
export const MARK_COMBINATIONS: readonly (readonly Mark[])[] = Array.from({ length: 2 ** NAMES.length }, (_, mask) =>
  Object.freeze(NAMES.filter((name) => mask & MARK[name])),
);
