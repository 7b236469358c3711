/** Small clusters on disk, for tests that compare nodes. */
import fs from "node:fs";
import path from "node:path";
import { encodeLeaderEpochs, encodeOffsetCheckpoint } from "kseg";
import { writePartition } from "./logs.js";

const BATCH_RECORDS = 5;
const SEGMENT_BATCHES = 4;

const recordAt = (offset, epoch) => ({
  key: `key-${offset % 7}`,
  value: `value-${offset}-${epoch}`,
  timestamp: 1_700_000_000_000n + BigInt(offset * 100 + epoch),
});

/**
 * A log directory of a broker under ZooKeeper, shut down cleanly. `partitions` gives for each directory's name its `epochs`,
 * as pairs of an epoch and its first offset, its `end`, and perhaps its `highWatermark` and a `change` to each record.
 */
export function writeNode(directory, id, partitions, clusterId = "cluster-one") {
  fs.mkdirSync(directory, { recursive: true });
  const write = (name, contents) => fs.writeFileSync(path.join(directory, name), contents);
  const lines = Object.entries(partitions).map(([name, { epochs = [[0, 0]], end, highWatermark = end, change }]) => {
    const segments = [];
    for (let offset = 0; offset < end; offset += BATCH_RECORDS) {
      const [leaderEpoch] = epochs.findLast(([, start]) => start <= offset);
      const records = Array.from({ length: BATCH_RECORDS }, (_, slot) => {
        const record = recordAt(offset + slot, leaderEpoch);
        return { ...record, ...change?.(offset + slot) };
      });
      if (offset % (BATCH_RECORDS * SEGMENT_BATCHES) === 0) segments.push([]);
      segments.at(-1).push({ leaderEpoch, records });
    }
    writePartition(path.join(directory, name), end === 0 ? [[]] : segments);
    const entries = epochs.map(([epoch, startOffset]) => ({ epoch, startOffset }));
    write(`${name}/leader-epoch-checkpoint`, encodeLeaderEpochs(entries));
    const [, topic, partition] = /^(.*)-(\d+)$/.exec(name);
    return { topic, partition: Number(partition), offset: highWatermark };
  });
  write("meta.properties", `version=0\nbroker.id=${id}\ncluster.id=${clusterId}\n`);
  write("replication-offset-checkpoint", encodeOffsetCheckpoint(lines));
  write(".kafka_cleanshutdown", "");
  return directory;
}
