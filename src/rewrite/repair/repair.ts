import { usageError } from "../../base/errors.js";
import { logDirectoryOf } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { METADATA_TOPIC } from "../../codec/files/names.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { verifyLogDirectoryFiles } from "../../inspect/verify/log-directory.js";
import { NodeCheck } from "../../inspect/verify/node.js";
import { verifyPartition } from "../../inspect/verify/partition.js";
import { openPartition, type Partition } from "../../log/log.js";
import type { Job, Planner, RewriteOptions } from "../engine/operation.js";
import { rewrite } from "../engine/rewrite.js";
import { readPastGarbling } from "./checkpoints.js";
import type { RepairDetails } from "./details.js";
import { isHarmful, type RepairReport, requireReadable } from "./examination.js";
import type { OverlapChoice } from "./logs.js";
import { PartitionRepair } from "./partition-repair.js";

/** The options of `repair`. */
export interface RepairOptions extends RewriteOptions, SettingsOptions {
  /** Also cut out damaged ranges, which loses the records in them. In place, it needs `backup` or `noBackup`. */
  readonly salvage?: boolean;
  /** Lets `salvage` discard the damaged bytes for good. */
  readonly noBackup?: boolean;
  /** With `salvage`: which of two overlapping segments keeps the offsets that both have. */
  readonly overlap?: OverlapChoice;
}

/** Applies every fix for what `verify` finds that loses no whole record, and lists what needs a decision. */
export async function repair(
  path: string | readonly string[],
  options: RepairOptions = {},
): Promise<RepairReport<RepairDetails>> {
  requireSensible(options);
  const { salvage, overlap } = options;
  const isInPlace = options.output === undefined;
  let remaining: Finding[] = [];
  let garbled: Finding[] = [];
  const checkedNodes = new Set<Node>();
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
    garbled = own.filter(({ code }) => code === "checkpoint-garbled");
    // A copy takes along no directory but partitions.
    remaining = own.filter(
      (finding) =>
        isHarmful(finding) && !garbled.includes(finding) && (isInPlace || finding.code !== "foreign-directory"),
    );
    // The metadata log is never written, but what is wrong with it still keeps the node from starting.
    for (const location of target.kind === "log-directory" ? job.locations : []) {
      if (location.name?.topic !== METADATA_TOPIC) continue;
      const { findings } = await verifyPartition(context, await openPartition(context, location), node);
      requireReadable(findings);
      remaining.push(...findings.filter(isHarmful));
    }
    let mendsCheckpoints = true;
    const plan = async (partition: Partition) => {
      const work = new PartitionRepair(context, partition, node, { salvage, overlap, isInPlace, mendsCheckpoints });
      const result = await work.plan();
      for (const finding of work.remaining) remaining.push(finding);
      if (partition.name) [mendsCheckpoints, garbled] = [false, []];
      return result;
    };
    return { notes: job.node.notes, plan };
  };
  const report = await rewrite(path, { name: "repair", prepare }, options);
  return { ...report, remaining: [...garbled, ...remaining] };
}

function requireSensible({ salvage, overlap, execute, output, backup, noBackup }: RepairOptions): void {
  if (overlap !== undefined && !salvage) {
    const problem = "--overlap removes the records of the segment that gives way";
    throw usageError({ code: "conflicting-options", problem, remedy: "add --salvage" });
  }
  if (salvage && execute && output === undefined && backup === undefined && !noBackup) {
    throw usageError({
      code: "needs-backup",
      problem: "--salvage discards bytes that may be the last copy of some records",
      remedy: "keep them with --backup DIR, or give --no-backup",
    });
  }
}
