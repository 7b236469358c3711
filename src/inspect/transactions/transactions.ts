/** The transactions that a broker holds open, from each partition's newest producer snapshot and the log after it. */

import { type ErrorFields, usageError } from "../../base/errors.js";
import { toInt64 } from "../../base/int64.js";
import { shellOption, shellWord } from "../../base/shell.js";
import { locateTargets, type PartitionSelection, selectEach } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { METADATA_TOPIC, PARTITION_METADATA_FILE } from "../../codec/files/names.js";
import type { ProducerEntry } from "../../codec/files/producer-snapshot.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { Problems } from "../../log/damage.js";
import { Log } from "../../log/log.js";
import { loadProducerState } from "../../log/producer-state.js";
import { segmentsFrom } from "../../log/segment.js";
import { Coordinators, type CoordinatorView, findStatePartitions } from "./coordinator.js";
import { findTransactionStart, type TransactionStart } from "./start.js";

/** The options of `transactions`. */
export interface TransactionsOptions extends CommonOptions, PartitionSelection, SettingsOptions {
  /** The clock, in epoch milliseconds. For a copy, give the time at which it was taken. */
  readonly now?: bigint;
  /** Log directories or partitions with more of `__transaction_state` than lies beside the path. */
  readonly transactionState?: readonly string[];
  /** Only written into the abort commands. By default `localhost:9092`. */
  readonly bootstrapServer?: string;
}

/** A transaction that has records in a partition, and no marker yet. */
export interface OpenTransaction {
  readonly producerId: bigint;
  readonly producerEpoch: number;
  /** -1 if the producer has had no marker in this partition. */
  readonly coordinatorEpoch: number;
  readonly firstOffset: number;
  readonly startTimestamp: bigint;
  /** Where that time comes from. `marker` and `file` overrule records that cannot have been written when they say. */
  readonly startSource: TransactionStart["source"];
  readonly ageMs: number;
  /** Its batches are gone, and only the producer snapshot keeps it open. */
  readonly isOnlyInSnapshot: boolean;
  /** Older than `transaction.max.timeout.ms`. */
  readonly isOverdue: boolean;
  /** Its marker may lie in damage, so it may have ended. */
  readonly isInDoubt: boolean;
  readonly coordinator: CoordinatorView;
  /** Null unless it is overdue, and also while it is in doubt or its coordinator is committing it. */
  readonly abortCommand: string | null;
}

export interface PartitionTransactions {
  readonly directory: string;
  /** Null for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  readonly logStartOffset: number;
  /** Where `read_committed` consumers stop, once the whole log is replicated. */
  readonly lastStableOffset: number;
  readonly logEndOffset: number;
  /** Oldest first. */
  readonly transactions: readonly OpenTransaction[];
}

/** What `transactions` found. */
export interface TransactionsResult {
  readonly now: bigint;
  readonly maxTimeoutMs: number;
  /** All that were read, with or without open transactions. */
  readonly partitions: readonly PartitionTransactions[];
  /** What could not be read, up to 100 places. A marker may lie there. */
  readonly problems: readonly ErrorFields[];
}

interface OpenInLog {
  readonly log: Log;
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  readonly open: readonly { producer: ProducerEntry; isInDoubt: boolean; start: TransactionStart }[];
}

export async function transactions(
  path: string | readonly string[],
  options: TransactionsOptions = {},
): Promise<TransactionsResult> {
  const context = new Context(options);
  const targets = locateTargets(context.disk, path);
  const file = targets.find((target) => target.kind === "file");
  if (file) {
    const problem = "a single file does not show which transactions are open";
    throw usageError({
      code: "needs-partition",
      file: file.path,
      problem,
      remedy: `name ${file.location.directory}`,
    });
  }
  const statePartitions = findStatePartitions(context, targets, options.transactionState ?? []);
  const node = (await Node.openAll(context, targets, options))(targets[0]);
  const now = options.now ?? BigInt(Date.now());
  const maxTimeoutMs = node.broker.get("transaction.max.timeout.ms");
  const problems = new Problems();
  const findings: OpenInLog[] = [];
  for (const { target, location } of selectEach(context.disk, targets, options)) {
    const isServed = location.name?.state === "live" && location.name.topic !== METADATA_TOPIC;
    try {
      if (isServed || target.kind === "partition")
        findings.push(await findOpen(await Log.open(context, location), Number(now) - maxTimeoutMs, problems));
    } catch (error) {
      problems.add(error);
    }
  }
  const producerIds = new Set(findings.flatMap(({ open }) => open.map(({ producer }) => producer.producerId)));
  const coordinators = await Coordinators.read(context, statePartitions, producerIds, node, problems);
  const given = { coordinators, nowMs: Number(now), maxTimeoutMs, server: options.bootstrapServer ?? "localhost:9092" };
  return { now, maxTimeoutMs, partitions: findings.map((one) => describe(one, given)), problems: problems.list };
}

async function findOpen(log: Log, overdueBeforeMs: number, problems: Problems): Promise<OpenInLog> {
  const replayed = segmentsFrom(log.segments, log.snapshots.at(-1)?.offset ?? 0);
  log.startPhase("replaying producers", replayed);
  const { offset: end, doubt } = await log.end();
  const state = await loadProducerState(log, end, problems, { includesBelowStart: true, includesDamagedTail: !!doubt });
  if (doubt) problems.add(doubt);
  const producers = state.entries().filter(({ currentTxnFirstOffset }) => currentTxnFirstOffset >= 0);
  const open = [];
  for (const producer of producers.sort((a, b) => a.currentTxnFirstOffset - b.currentTxnFirstOffset))
    open.push({
      producer,
      isInDoubt: state.doubts.has(toInt64(producer.producerId)),
      start: await findTransactionStart(log, producer, overdueBeforeMs),
    });
  return { log, logStartOffset: log.startOffset, logEndOffset: end, open };
}

function describe(
  { log, open, ...offsets }: OpenInLog,
  given: { coordinators: Coordinators; nowMs: number; maxTimeoutMs: number; server: string },
): PartitionTransactions {
  const { directory, name } = log;
  const described = open.map(({ producer, isInDoubt, start }): OpenTransaction => {
    const { producerId, producerEpoch, coordinatorEpoch, currentTxnFirstOffset: firstOffset } = producer;
    const coordinator = given.coordinators.viewOf(producerId, name);
    const isTimed = coordinator.startTimestamp !== undefined && coordinator.startTimestamp >= 0;
    const startMs = isTimed ? Number(coordinator.startTimestamp) : start.timeMs;
    const ageMs = Math.max(given.nowMs - startMs, 0);
    const isOverdue = ageMs > given.maxTimeoutMs;
    const isCommitting = coordinator.verdict === "tracked" && coordinator.status === "PrepareCommit";
    return {
      producerId,
      producerEpoch,
      coordinatorEpoch,
      firstOffset,
      startTimestamp: BigInt(startMs),
      startSource: isTimed ? "coordinator" : start.source,
      ageMs,
      isOnlyInSnapshot: !start.isInLog,
      isOverdue,
      isInDoubt,
      coordinator,
      abortCommand: isOverdue && !isInDoubt && !isCommitting ? abortCommand(log, producer, given.server) : null,
    };
  });
  return {
    directory,
    topic: name?.topic ?? null,
    partition: name?.partition ?? null,
    logStartOffset: offsets.logStartOffset,
    lastStableOffset: Math.max(described[0]?.firstOffset ?? offsets.logEndOffset, offsets.logStartOffset),
    logEndOffset: offsets.logEndOffset,
    transactions: described,
  };
}

/** A start offset cannot hit a later transaction, but old brokers cannot be asked for one. Only newer ones have topic ids. */
function abortCommand({ name, fileNames }: Log, producer: ProducerEntry, server: string): string {
  const which = fileNames.includes(PARTITION_METADATA_FILE)
    ? `--start-offset ${producer.currentTxnFirstOffset}`
    : `--producer-id ${producer.producerId} --producer-epoch ${producer.producerEpoch} ` +
      `--coordinator-epoch ${Math.max(producer.coordinatorEpoch, 0)}`;
  const topic = shellOption("--topic", name?.topic ?? "TOPIC");
  const partition = shellOption("--partition", String(name?.partition ?? "N"));
  return `kafka-transactions.sh --bootstrap-server ${shellWord(server)} abort ${topic} ${partition} ${which}`;
}
