import { usageError } from "../../base/errors.js";
import { locateTargets, logDirectoryOf } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { METADATA_TOPIC } from "../../codec/files/names.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { verifyLogDirectoryFiles } from "../../inspect/verify/log-directory.js";
import { NodeCheck } from "../../inspect/verify/node.js";
import { verifyPartition } from "../../inspect/verify/partition.js";
import { Log } from "../../log/log.js";
import type { LogDirectory } from "../../log/log-directory.js";
import type { Job, Planner, RewriteOptions } from "../engine/operation.js";
import { rewrite } from "../engine/rewrite.js";
import { readPastGarbling } from "./checkpoints.js";
import type { RepairDetails } from "./details.js";
import { isHarmful, type RepairReport, requireReadable } from "./examination.js";
import { findDonors } from "./from-donor.js";
import type { OverlapChoice } from "./logs.js";
import { PartitionRepair } from "./partition-repair.js";

/** The options of `repair`. */
export interface RepairOptions extends RewriteOptions, SettingsOptions {
  /** Also cut out damaged ranges, which loses the records in them. In place, it needs `backup` or `noBackup`. */
  readonly salvage?: boolean;
  /**
   * Cut each damaged log at the batch before its first damage, for its broker to fetch the rest from another replica. In
   * place, it needs `backup` or `noBackup`.
   */
  readonly refetch?: boolean;
  /**
   * Take damaged and missing ranges from another copy, which is only read: a partition, or log directories of another node.
   * Of several copies, the first that has all that a partition lacks is used.
   */
  readonly from?: string | readonly string[];
  /** Lets `salvage` or `refetch` discard bytes for good. */
  readonly noBackup?: boolean;
  /** With `salvage`: which of two overlapping segments keeps the offsets that both have. */
  readonly overlap?: OverlapChoice;
}

export async function repair(
  path: string | readonly string[],
  options: RepairOptions = {},
): Promise<RepairReport<RepairDetails>> {
  requireSensible(options);
  const { salvage, overlap, refetch } = options;
  const isInPlace = options.output === undefined;
  const remaining: Finding[] = [];
  const checkedNodes = new Set<Node>();
  /** By log directory, until a partition's plan writes them anew. */
  const garbled = new Map<LogDirectory | undefined, Finding[]>();
  const prepare = async (job: Job): Promise<Planner<RepairDetails>> => {
    const { context, target, node } = job;
    const logDirectory = logDirectoryOf(target);
    if (logDirectory) readPastGarbling(context, logDirectory);
    const own =
      target.kind === "log-directory" && logDirectory ? await verifyLogDirectoryFiles(context, node, logDirectory) : [];
    if (target.kind === "log-directory" && !checkedNodes.has(node)) {
      checkedNodes.add(node);
      own.push(...(await NodeCheck.of(context, node, options)).findings);
    }
    requireReadable(own);
    const isGarbled = ({ code }: Finding) => code === "checkpoint-garbled";
    if (own.length > 0 || !garbled.has(logDirectory)) garbled.set(logDirectory, own.filter(isGarbled));
    // A copy takes along no directory but partitions.
    remaining.push(
      ...own.filter((one) => isHarmful(one) && !isGarbled(one) && (isInPlace || one.code !== "foreign-directory")),
    );
    // The metadata log is never written, but what is wrong with it still keeps the node from starting.
    for (const location of target.kind === "log-directory" ? job.locations : []) {
      if (location.name?.topic !== METADATA_TOPIC) continue;
      const { findings } = await verifyPartition(context, await Log.open(context, location), node);
      requireReadable(findings);
      remaining.push(...findings.filter(isHarmful));
    }

    const donors = options.from === undefined ? undefined : locateTargets(context.disk, options.from);
    const plan = async (log: Log) => {
      const fixesCheckpoints = garbled.has(logDirectory);
      const work = new PartitionRepair(log, node, {
        salvage,
        overlap,
        refetch,
        donors: donors && findDonors(log, donors, job.selected.length === 1),
        isInPlace,
        fixesCheckpoints,
        nowMs: job.nowMs,
      });
      const result = await work.plan();
      for (const finding of work.remaining) remaining.push(finding);
      if (log.name) garbled.delete(logDirectory);
      return result;
    };
    return { notes: job.node.notes, plan };
  };
  const report = await rewrite(path, { name: "repair", prepare }, options);
  return { ...report, remaining: [...garbled.values(), remaining].flat() };
}

function requireSensible({ from, salvage, refetch, overlap, execute, output, backup, noBackup }: RepairOptions): void {
  if (overlap !== undefined && !salvage) {
    const problem = "`overlap` removes the records of one of the overlapping segments";
    throw usageError({ code: "conflicting-options", problem, remedy: "add `salvage`" });
  }
  if (from !== undefined && (salvage || refetch)) {
    const problem = `\`from\` restores the damaged records, and \`${salvage ? "salvage" : "refetch"}\` removes them`;
    throw usageError({ code: "conflicting-options", problem, remedy: "try `from` alone first" });
  }
  if (salvage && refetch) {
    const problem = "`salvage` keeps what follows the damage, and `refetch` takes it from another replica";
    throw usageError({ code: "conflicting-options", problem, remedy: "give `refetch` if another replica is healthy" });
  }
  if ((salvage || refetch) && execute && output === undefined && backup === undefined && !noBackup) {
    throw usageError({
      code: "needs-backup",
      problem: `\`${salvage ? "salvage" : "refetch"}\` discards bytes that may be the last copy of some records`,
      remedy: "keep them with `backup: DIR`, or give `noBackup`",
    });
  }
}
