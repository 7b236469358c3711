// Two log directories with the same seeded history: Kafka works on one, kseg on the other.
import fs from "node:fs";
import path from "node:path";
import { scratchDirectory } from "../../support/logs.js";
import { writeLog } from "./library.js";
import { RandomLog } from "./random-log.js";

export const TOPIC = "random";

/** KSEG_SEEDS=500 searches wider. */
const SEEDS_PER_TEST = Number(process.env.KSEG_SEEDS ?? 12);

export class Twins {
  /** Each seed is a partition's number, so a failure names it. Tests with different `group`s share no seed. */
  constructor(t, group, historyOptions) {
    const root = scratchDirectory(t);
    this.kafkaLogs = path.join(root, "kafka");
    this.ksegLogs = path.join(root, "kseg");
    this.partitions = Array.from({ length: SEEDS_PER_TEST }, (_, index) => {
      const seed = group * 100_000 + index;
      const name = `${TOPIC}-${seed}`;
      const [kafka, kseg] = [this.kafkaLogs, this.ksegLogs].map((logs) => path.join(logs, name));
      // A topic id marks a partition of 2.8 or later, whose segments may merge more freely.
      if (index % 2 === 0) for (const directory of [kafka, kseg]) giveTopicId(directory);
      return { name, kafka, kseg, history: new RandomLog(seed, historyOptions) };
    });
  }

  /** Kafka appends to both sides, which also shows that it accepts its producers' next batches after kseg's work. */
  async append(stepCount, fromMs, toMs, config) {
    for (const { kafka, kseg, history } of this.partitions) {
      const log = { ...history.continue(stepCount, fromMs, toMs), now: toMs, config };
      for (const directory of [kafka, kseg]) {
        await writeLog(directory, log);
        backdate(directory, toMs);
      }
    }
  }
}

/** A segment with no record times is judged by its mtime, which has to follow the test's clock. */
function backdate(directory, nowMs) {
  for (const name of fs.readdirSync(directory)) {
    const file = path.join(directory, name);
    if (fs.statSync(file).mtimeMs > nowMs) fs.utimesSync(file, new Date(nowMs), new Date(nowMs));
  }
}

function giveTopicId(directory) {
  fs.mkdirSync(directory, { recursive: true });
  fs.writeFileSync(path.join(directory, "partition.metadata"), "version: 0\ntopic_id: cmFuZG9tLXRvcGljLWlkIQ");
}
