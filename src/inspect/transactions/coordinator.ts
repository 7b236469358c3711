/** What `__transaction_state` says of a transaction that is open in some partition. */

import { usageError } from "../../base/errors.js";
import { locateTarget, logDirectoryOf, partitionsOfTopic, type Target } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { PartitionName } from "../../codec/files/names.js";
import {
  decodeTransactionStateRecord,
  type TransactionStateRecord,
  transactionStatusName,
} from "../../codec/schemas/tables/transaction-state.js";
import type { Context } from "../../io/context.js";
import type { Problems } from "../../log/damage.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { totalBytes } from "../../log/segment.js";

const STATE_TOPIC = "__transaction_state";
const UNFINISHED = ["Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"];

export interface CoordinatorView {
  /**
   * - `tracked`: the coordinator has a transaction under way in this partition, and will write its marker
   * - `untracked`: it knows the producer, and has none
   * - `forgotten`: all of `__transaction_state` was read, and the producer is not in it
   * - `not-at-hand`: only part or none of `__transaction_state` was read, and the producer was not found
   */
  readonly verdict: "tracked" | "untracked" | "forgotten" | "not-at-hand";
  readonly transactionalId?: string;
  /** Kafka's name for the state of the producer's latest transaction, such as `Ongoing`. */
  readonly status?: string;
  /** Of a tracked transaction, by the coordinator's clock. */
  readonly startTimestamp?: bigint;
}

type State = NonNullable<Extract<TransactionStateRecord, { type: "TransactionLog" }>["value"]>;

/** The partitions of the topic that lie beside the targets, and those under `paths`. */
export function findStatePartitions(
  context: Context,
  targets: readonly Target[],
  paths: readonly string[],
): PartitionLocation[] {
  const own = [...new Set(targets.flatMap((target) => logDirectoryOf(target) ?? []))];
  const named = paths.flatMap((path) => {
    const other = locateTarget(context.disk, path);
    const found = other.kind === "log-directory" ? partitionsOfTopic(context, other, STATE_TOPIC) : [];
    if (other.kind === "partition" && (other.location.name?.topic ?? STATE_TOPIC) === STATE_TOPIC)
      found.push(other.location);
    if (found.length > 0) return found;
    const remedy = "name one of its partitions, or a log directory that has some";
    throw usageError({ code: "not-transaction-log", file: path, problem: `there is no ${STATE_TOPIC} here`, remedy });
  });
  return [
    ...own.flatMap((logDirectory) =>
      partitionsOfTopic(context, { path: logDirectory.path, logDirectory }, STATE_TOPIC),
    ),
    ...named,
  ];
}

/** A replica that lags would bring back a transaction that has ended. */
async function openLongestReplicas(context: Context, locations: readonly PartitionLocation[], problems: Problems) {
  const longest = new Map<number | string, { log: Log; end: number }>();
  for (const location of locations) {
    try {
      const log = await Log.open(context, location);
      const [id, end] = [location.name?.partition ?? location.directory, (await log.end()).offset];
      if (end > (longest.get(id)?.end ?? -1)) longest.set(id, { log, end });
    } catch (error) {
      problems.add(error);
    }
  }
  return Array.from(longest.values(), ({ log }) => log);
}

export class Coordinators {
  private constructor(
    private readonly byProducer: ReadonlyMap<bigint, { transactionalId: string; state: State }>,
    private readonly isComplete: boolean,
  ) {}

  /** Only what bears on `producerIds` is kept. */
  static async read(
    context: Context,
    locations: readonly PartitionLocation[],
    producerIds: ReadonlySet<bigint>,
    node: Node,
    problems: Problems,
  ): Promise<Coordinators> {
    const states = new Map<string, State>();
    const records = new RecordCursor(context.limits);
    const problemsBefore = problems.count;
    const idsOf = (state: State) => [state.producerId, state.previousProducerId ?? -1n];
    for (const log of producerIds.size > 0 ? await openLongestReplicas(context, locations, problems) : []) {
      const { startOffset } = log;
      context.startPhase(`reading ${STATE_TOPIC}`, totalBytes(log.segments));
      await log.batches({ fromOffset: startOffset }, problems).each((batch) => {
        if (batch.isControl || batch.lastOffset < startOffset) return;
        for (records.open(batch); records.next(); ) {
          const record = decodeTransactionStateRecord(records.borrowKey(), records.borrowValue());
          if (record.type === "unknown") continue;
          const { key, value } = record;
          if (value && idsOf(value).some((id) => producerIds.has(id))) states.set(key.transactionalId, value);
          else states.delete(key.transactionalId);
        }
      });
    }
    const byProducer = [...states].flatMap(([transactionalId, state]) =>
      idsOf(state).map((id) => [id, { transactionalId, state }] as const),
    );
    const count =
      node.metadata?.image.topicsByName.get(STATE_TOPIC)?.partitions.size ??
      node.broker.get("transaction.state.log.num.partitions");
    const present = new Set(locations.flatMap(({ name }) => name?.partition ?? []));
    return new Coordinators(new Map(byProducer), present.size >= count && problems.count === problemsBefore);
  }

  /** For a renamed copy, which has no `name`, any partition may be the one. */
  viewOf(producerId: bigint, name: PartitionName | undefined): CoordinatorView {
    const known = this.byProducer.get(producerId);
    if (!known) return { verdict: this.isComplete ? "forgotten" : "not-at-hand" };
    const { transactionalId, state } = known;
    const status = transactionStatusName(state.transactionStatus);
    const hasPartition = state.transactionPartitions?.some(
      ({ topic, partitionIds }) => !name || (topic === name.topic && partitionIds.includes(name.partition)),
    );
    if (!hasPartition || !UNFINISHED.includes(status)) return { verdict: "untracked", transactionalId, status };
    return { verdict: "tracked", transactionalId, status, startTimestamp: state.transactionStartTimestampMs };
  }
}
