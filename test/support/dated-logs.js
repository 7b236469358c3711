/** Logs whose records have chosen ages, for retention and for what explains it. */
import fs from "node:fs";
import path from "node:path";
import { encodeOffsetCheckpoint } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { filesOf } from "./logs.js";

export const DAY_MS = 86_400_000;
export const NOW = Date.UTC(2025, 5, 1);
export const YEAR_2037 = Date.UTC(2037, 0, 1);

export const daysAgo = (days) => NOW - days * DAY_MS;

/** A batch with a record for each time; -1 is no time. */
export const dated = (...times) => ({
  records: times.map((time) => ({ timestamp: BigInt(time), key: "key", value: "v".repeat(100) })),
});

/** Segments of two batches each, of these ages in days. */
export const aged = (...ages) => ages.map((days) => [dated(daysAgo(days) - 1), dated(daysAgo(days))]);

export const setMtime = (file, timeMs) => fs.utimesSync(file, new Date(timeMs), new Date(timeMs));

export const baseOffsetsOf = (directory) => filesOf(directory).map((file) => Number(path.basename(file, ".log")));

/** `offsets` maps names such as `orders-0` to their lines. */
export function writeCheckpoint(logs, name, offsets) {
  const entries = Object.entries(offsets).map(([label, offset]) => {
    const [, topic, partition] = /^(.*)-(\d+)$/.exec(label);
    return { topic, partition: Number(partition), offset };
  });
  fs.writeFileSync(path.join(logs, `${name}-offset-checkpoint`), encodeOffsetCheckpoint(entries));
}

export function logBytesIn(logs) {
  const names = fs.readdirSync(logs, { recursive: true }).filter((name) => /\.log(\.deleted)?$/.test(name));
  return names.reduce((sum, name) => sum + fs.statSync(path.join(logs, name)).size, 0);
}

/** The real disk, but with no free byte beyond the segments that leave `logs`. With `otherMount`, that is another device. */
export function fullDisk(logs, otherMount) {
  const capacity = logBytesIn(logs);
  return Object.assign(Object.create(nodeDisk), {
    freeBytes: () => capacity - logBytesIn(logs),
    stat(file) {
      const info = nodeDisk.stat(file);
      return info && otherMount && file.startsWith(otherMount) ? { ...info, device: info.device + 1 } : info;
    },
  });
}
