// What ten times the input costs.
import { dataset } from "./data.js";
import { filesOf, floor, freshCopy, kseg, measure, partitionOf, summarise } from "./processes.js";
import { COMPACT_FLAGS, PLAIN } from "./speed.js";

export const TEN_GB = { ...PLAIN, repeats: 10 };

const INPUTS = {
  "1 GB to 10 GB": [PLAIN, TEN_GB],
  "2,000 to 20,000 segments": [2e3, 2e4].map((count) => ({
    records: 20 * count,
    perBatch: 20,
    keys: 1e4,
    segmentBytes: 1,
  })),
  "500 to 5,000 partitions": [500, 5000].map((partitions) => ({ records: 200, keys: 50, partitions })),
  "100,000 to 1M aborted transactions": [1e5, 1e6].map((count) => ({
    records: 2 * count,
    perBatch: 1,
    keys: 1e4,
    abortEvery: 2,
  })),
};

const JOBS = {
  "verify --deep": (logs) => kseg("verify", "--deep", logs),
  compact: (logs) => kseg("compact", freshCopy(logs), "--topic", "bench", ...COMPACT_FLAGS),
  lookup: (logs, { records }) => kseg("lookup", partitionOf(logs), "--offset", String(Math.floor(records * 0.7))),
};

const ROWS = Object.entries(INPUTS).flatMap(([input, shapes]) =>
  Object.entries(JOBS).map(([job, command]) => ({ name: `\`${job}\`, ${input}`, shapes, command })),
);

async function runRow({ name, shapes, command }, runs) {
  const times = [[], []];
  // Into the page cache.
  for (const shape of shapes) await measure(floor("read", ...filesOf(dataset(shape), /\.log$/).slice(0, 100)));
  for (let run = 0; run < runs; run++) {
    for (const [slot, shape] of shapes.entries()) times[slot].push(await measure(command(dataset(shape), shape)));
  }
  const [small, large] = times.map((all) => summarise(all).seconds);
  return [name, `${small.toFixed(2)} s`, `${large.toFixed(2)} s`, `**${(large / small).toFixed(1)}×**`];
}

export const growth = { columns: ["Job", "Small", "Ten times as much", "Cost"], rows: ROWS, runRow };
