/** Reads saved output of `kafka-topics.sh --describe`, as Kafka 2.1 to 4.4 print it. */

import { locate, usageError } from "../../base/errors.js";
import { isKafkaSetting } from "../../cluster/settings/definitions.js";
import { checkOverrides } from "../../cluster/settings/overrides.js";
import { excerpt, linesOf } from "../../codec/files/text.js";
import type { Disk } from "../../io/disk.js";
import { readFile } from "../../io/files.js";

export interface DescribedTopic {
  readonly id?: string;
  readonly partitionCount: number;
  readonly settings: ReadonlyMap<string, string>;
  readonly replicas: Map<number, number[]>;
}

const TOPIC_LINE =
  /^Topic: ?([\w.-]+)\s+(?:TopicId: ?([\w-]{22})\s+)?PartitionCount: ?(\d{1,9})\s+ReplicationFactor: ?\d+\s+Configs:\s*(\S*)(?:\s+MarkedForDeletion: ?\w+)?$/i;
const PARTITION_LINE =
  /^Topic: ?([\w.-]+)\s+Partition: ?(\d{1,9})\s+Leader: ?\S+\s+Replicas: ?(\d{1,9}(?:,\d{1,9})*)\s/i;

/** Lines that are about no topic, such as a prompt or a warning, are passed over. `unknown` gets the settings that Kafka lacks. */
export function readDescribedTopics(disk: Disk, file: string, unknown: Set<string>): Map<string, DescribedTopic> {
  const refuse = (problem: string) =>
    usageError({
      code: "invalid-value",
      file,
      problem,
      remedy: "`topicSettings` takes the output of `kafka-topics.sh --describe`, unchanged",
    });
  if (disk.stat(file)?.kind !== "file") throw refuse("there is no such file");
  const topics = new Map<string, DescribedTopic>();
  const lines = linesOf(readFile(disk, file)).map((line) => line.trim());
  let awaited: string | undefined;
  for (const [slot, line] of lines.entries()) {
    if (!/^Topic:/i.test(line)) {
      // The rest of a line that a terminal wrapped may hold the very setting that keeps the records.
      if (
        awaited !== undefined &&
        line !== "" &&
        lines.slice(slot).some((later) => PARTITION_LINE.exec(later)?.[1] === awaited)
      )
        throw refuse(`line ${slot + 1} looks like the rest of a line that was wrapped: ${excerpt(line)}`);
      if (line !== "") awaited = undefined;
      continue;
    }
    const [, owner, partition, replicas] = PARTITION_LINE.exec(line) ?? [];
    const [, name, id, count, configs] = TOPIC_LINE.exec(line) ?? [];
    awaited = name;
    if (topics.has(owner)) {
      topics.get(owner)?.replicas.set(Number(partition), [...new Set(replicas.split(",").map(Number))]);
      continue;
    }
    if (name === undefined)
      throw refuse(`line ${slot + 1} is neither a topic with its settings nor one of its partitions: ${excerpt(line)}`);
    if (topics.has(name)) throw refuse(`line ${slot + 1} describes ${name} a second time`);
    // A value may hold commas too.
    const pairs = (configs === "" ? [] : configs.split(/,(?=[\w.-]+=)/)).map((pair) =>
      /^([\w.-]+)=(.*)$/.exec(pair)?.slice(1),
    );
    const settings = new Map<string, string>();
    for (const pair of pairs) {
      if (!pair) throw refuse(`line ${slot + 1} has settings that are not name=value: ${excerpt(configs)}`);
      if (isKafkaSetting(pair[0])) settings.set(pair[0], pair[1]);
      else unknown.add(pair[0]);
    }
    try {
      const checked = checkOverrides(Object.fromEntries(settings));
      topics.set(name, {
        id,
        partitionCount: Number(count),
        settings: new Map([...settings, ...checked]),
        replicas: new Map(),
      });
    } catch (error) {
      throw locate(error, `${file}:${slot + 1}`);
    }
  }
  if (topics.size === 0) throw refuse("it describes no topic");
  return topics;
}
