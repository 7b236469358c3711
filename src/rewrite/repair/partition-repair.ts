/**
 * The plan for one partition. Damage hides other faults, so the logs are decided first, and all the rest is judged by
 * verifying the partition as it will read afterwards.
 */

import { basename, join } from "node:path";
import { KiB } from "../../base/bytes.js";
import type { Node } from "../../cluster/node.js";
import { mayHaveOtherReplicas } from "../../cluster/replica-advice.js";
import { mayBeCompacted } from "../../cluster/settings/settings.js";
import { tieringOf } from "../../cluster/tiering.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import { describeFault, type Finding, ksegCommand } from "../../inspect/verify/findings.js";
import { planSegments, verifyPartition } from "../../inspect/verify/partition.js";
import { needsRefetch } from "../../inspect/verify/refetch.js";
import { checkSegment } from "../../inspect/verify/segment.js";
import type { PartitionLocation } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { Plan, Step } from "../engine/plan.js";
import { swapKeepsTransactions } from "../engine/swap.js";
import { planGarbled, planLinesPastEnd } from "./checkpoints.js";
import { type RepairDetails, RepairRemarks } from "./details.js";
import { fixOf, isHarmful, requireReadable } from "./examination.js";
import { fillFromDonors, planCleanerReset } from "./from.js";
import { ABORTS_IN_DOUBT, baseOffsetOf, deriveAborts, IndexRebuild, isShownOnlyByIndex } from "./indexes.js";
import {
  groupsToJoin,
  isHarmlessTail,
  type LogChoices,
  LogFixer,
  type LogFixes,
  requireJoinable,
  sizeAfter,
  viewOf,
} from "./logs.js";
import { weighLosses } from "./markers.js";
import { planRefetch } from "./refetch.js";
import { planEpochs, planLeftovers, planTopicId, TOPIC_ID_UNKNOWN } from "./side-files.js";
import { planSnapshots } from "./snapshots.js";

export interface RepairChoices extends LogChoices {
  /** Whether this is the plan that writes the log directory's garbled checkpoints. */
  readonly fixesCheckpoints: boolean;
  readonly refetch?: boolean;
  /** Other copies to take what is lost from. */
  readonly donors?: readonly PartitionLocation[];
  readonly isInPlace: boolean;
  readonly nowMs: number;
}

/** The partition as it will read, and what verify finds in that. */
interface RepairedLog {
  readonly view: Log;
  readonly findings: readonly Finding[];
  /** Absent while damage hides it. */
  readonly endOffset: number | undefined;
}

const FULL_DISK_BYTES = 64 * KiB;

const HOLE_WARNING =
  "A follower never fetches a gap in its log again, and a leader passes it on to new replicas. If another replica is " +
  "healthy, give `from` or `refetch` in place of `salvage`: they lose nothing.";

export class PartitionRepair {
  /** The errors and warnings that the plan leaves. */
  readonly remaining: Finding[] = [];
  private readonly remarks = new RepairRemarks();

  constructor(
    private readonly log: Log,
    private readonly node: Node,
    private readonly choices: RepairChoices,
  ) {}

  async plan(): Promise<Plan<RepairDetails>> {
    const { log, node, choices, remarks } = this;
    const { context } = log;
    const report = await verifyPartition(context, log, node, {
      deep: choices.salvage || choices.refetch || choices.donors !== undefined,
    });
    requireReadable(report.findings);
    if (choices.refetch && log.segments.length > 0 && report.findings.some(needsRefetch)) {
      const garbled = choices.fixesCheckpoints ? planGarbled(log, remarks) : [];
      const { plan, remaining } = await planRefetch(log, node, report.findings, choices.nowMs, remarks);
      this.remaining.push(...remaining);
      return { ...plan, steps: [...garbled, ...plan.steps] };
    }
    const settings = node.settingsOf(log);
    const isCompacted = mayBeCompacted(settings);
    const logs = choices.donors
      ? await fillFromDonors(log, node, report.findings, choices.donors, remarks)
      : await new LogFixer(context, log, report.findings, { ...choices, isCompacted }, remarks).decide();
    const repaired = await this.preview(logs, report.findings, report.logEndOffset);
    const { view, findings, endOffset } = repaired;
    requireReadable(findings);

    const endOfLog = (await view.end()).storedOffset;

    const rebuild = this.chooseIndexes(logs, repaired);
    const isReplacing = logs.segmentFixes.some(({ change }) => change === "replace");
    if (remarks.losses.length > 0 && mayHaveOtherReplicas(log, node)) remarks.warnings.unshift(HOLE_WARNING);
    let aborts: AbortedTransaction[] = [];
    if (remarks.losses.length > 0) aborts = await weighLosses(context, log, view, remarks);
    else if (isReplacing || rebuild.needsAborts) aborts = await deriveAborts(view);
    if ((isReplacing || rebuild.needsAborts) && findings.some((finding) => fixOf(finding) === "salvage"))
      remarks.warnings.push(ABORTS_IN_DOUBT);
    const indexes = this.planIndexes(logs, view, rebuild, aborts);

    const isRolled = logs.rollOffset !== undefined;
    // What frees space comes first, so that it is done even on a full disk.
    const steps: Step[] = [
      ...planLeftovers(findings, remarks),
      ...logs.segmentFixes.flatMap(({ segment, change }): Step[] =>
        change === "cut" ? [{ kind: "cut", segment, size: sizeAfter(segment) }] : [],
      ),
      ...(choices.fixesCheckpoints ? planGarbled(log, remarks) : []),
      ...(endOffset === undefined ? [] : planLinesPastEnd(log, node, endOffset, remarks)),
      ...planCleanerReset(log, logs.fills ?? []),
      ...this.planTopicId(findings),
      ...(await this.planEpochs(view, findings)),
      ...indexes,
      ...(await planSnapshots(context, { log: view, findings, logEndOffset: endOffset, isRolled }, remarks)),
      ...this.planRewrites(logs, aborts, endOfLog),
    ];
    for (const finding of findings) {
      const fix = fixOf(finding);
      if (finding.code === "offset-overflow") {
        const command = ksegCommand("salvage", log.directory) ?? null;
        this.remaining.push({ ...finding, remedy: "The segment is damaged, so it is not split as it is.", command });
      } else if (isHarmful(finding) && fix !== "repair" && fix !== "reindex") {
        this.remaining.push(finding);
      }
    }

    const joined = groupsToJoin(logs.segmentFixes).reduce((sum, group) => sum + group.length - 1, 0);
    const buildsIndexes = steps.some(({ kind }) => kind === "reindex" || kind === "replace" || kind === "merge");
    return {
      steps,
      logEndOffset: endOfLog,
      indexIntervalBytes: buildsIndexes ? settings.get("index.interval.bytes") : 0,
      estimatedAfter: {
        segments: view.segments.length - joined,
        bytes: view.bytes(),
      },
      changesDamage: steps.some(({ kind }) => ["replace", "delete", "merge"].includes(kind)),
      lacksRecords: remarks.lacksRecords || remarks.losses.length > 0,
      details: remarks.details,
      settings: settings.used(),
      notes: remarks.notes,
      warnings: remarks.warnings,
    };
  }

  private async preview(
    logs: LogFixes,
    found: readonly Finding[],
    endOffset: number | undefined,
  ): Promise<RepairedLog> {
    const { log, node } = this;
    // A fault in the form of one transaction index keeps all of them from being checked against the markers.
    const unreadable = found.filter(
      ({ code, position }) => code === "txnindex-unreadable" || (code === "txnindex-wrong" && position !== undefined),
    );
    const view = viewOf(log, logs, unreadable);
    const isReshaped = logs.segmentFixes.some(
      ({ change, yieldsBelow }) => (change !== "none" && change !== "cut") || yieldsBelow,
    );
    const isLeft = (finding: Finding) => !(this.choices.salvage && isShownOnlyByIndex(finding));
    const afterCuts = await this.checkCuts(logs, view);
    if (!isReshaped && logs.rollOffset === undefined && unreadable.length === 0)
      return {
        view,
        findings: [...found.filter((finding) => !isHarmlessTail(finding) && isLeft(finding)), ...afterCuts],
        endOffset,
      };
    const report = await verifyPartition(view.context, view, node);
    const isFilled = ({ code, offset = -1 }: Finding) =>
      code === "log-missing" && logs.fills?.some(({ to }) => offset < to);
    return {
      view,
      findings: [...report.findings.filter((one) => isLeft(one) && !isFilled(one)), ...unreadable],
      endOffset: report.logEndOffset,
    };
  }

  /** Index entries that point into a torn batch can be judged only once it is gone. */
  private async checkCuts({ segmentFixes }: LogFixes, view: Log): Promise<Finding[]> {
    const { directory } = view;
    const cuts = new Set(segmentFixes.flatMap(({ segment, change }) => (change === "cut" ? [segment.path] : [])));
    const findings: Finding[] = [];
    for (const job of cuts.size > 0 ? planSegments(view, this.node, {}) : []) {
      const { path: file, nextBaseOffset, kept } = job.segment;
      if (!cuts.has(file) || kept === undefined) continue;
      cuts.delete(file);
      const { indexFaults, endOffset = Number.POSITIVE_INFINITY } = await checkSegment(view.context, job);
      findings.push(...indexFaults.map((fault) => describeFault(fault, directory, directory)));
      const mayBeCleaned = job.isCompacted !== false && !indexFaults.some(({ kind }) => kind.endsWith("-wrong"));
      if (nextBaseOffset === undefined || endOffset >= nextBaseOffset || mayBeCleaned) continue;
      const offsets = { firstOffset: endOffset, lastOffset: nextBaseOffset - 1 };
      const position = sizeAfter(job.segment);
      const place = { file, position, sizeBytes: job.segment.info.size - position };
      if (this.choices.salvage)
        this.remarks.losses.push({
          ...place,
          ...offsets,
          problem: "they were overwritten with zeros",
          mayHoldMarker: true,
        });
      else
        this.remarks.warnings.push(
          `Zeros have replaced offsets ${endOffset} to ${offsets.lastOffset} in ${basename(file)}.`,
        );
    }
    return findings;
  }

  private chooseIndexes({ segmentFixes }: LogFixes, { findings }: RepairedLog): IndexRebuild {
    const { log, remarks } = this;
    const rewritten = new Set(
      segmentFixes.flatMap(({ segment, change }) => (change === "replace" ? [segment.baseOffset] : [])),
    );
    const rebuild = new IndexRebuild(findings);
    const wrong = findings.filter(
      (finding) => fixOf(finding) === "reindex" && !rewritten.has(baseOffsetOf(finding.file) ?? -1),
    );
    const isFull =
      this.choices.isInPlace && wrong.length > 0 && log.context.disk.freeBytes(log.directory) < FULL_DISK_BYTES;
    const urgent = isFull ? wrong.filter(isHarmful) : wrong;
    if (urgent.length < wrong.length) remarks.notes.push("The disk is full, so harmless index problems are not fixed.");
    for (const finding of urgent)
      if (!rebuild.addFile(finding.file) && isHarmful(finding)) this.remaining.push(finding);
    return rebuild;
  }

  private planIndexes(
    { segmentFixes }: LogFixes,
    view: Log,
    rebuild: IndexRebuild,
    aborts: AbortedTransaction[],
  ): Step[] {
    const ends = new Map(view.segments.toReversed().map(({ path, nextBaseOffset }) => [path, nextBaseOffset]));
    const segments = segmentFixes.flatMap(({ segment, change }) =>
      change === "none" || change === "cut" ? [{ ...segment, nextBaseOffset: ends.get(segment.path) }] : [],
    );
    const { steps, names } = rebuild.plan(segments, aborts);
    for (const name of names) this.remarks.fixes.push({ file: join(view.directory, name), action: "rebuild it" });
    return steps;
  }

  /** Epochs made from the local batches would leave out the remote ones, whose segments the broker would then delete. */
  private async planEpochs(view: Log, findings: readonly Finding[]): Promise<Step[]> {
    const finding = findings.find(({ code }) => code === "epochs-garbled");
    if (!finding) return [];
    const tiering = view.startOffset > 0 && tieringOf(this.log, this.node);
    if (!tiering) return [await planEpochs(view, this.remarks)];
    const remedy =
      `The topic may use tiered storage (${tiering.reason}), and the local batches do not show the epochs of remote ` +
      'segments. Copy the file from another replica, or give `config: { "remote.storage.enable": "false" }` if it does not.';
    this.remaining.push({ ...finding, remedy, command: null });
    return [];
  }

  private planTopicId(findings: readonly Finding[]): Step[] {
    const finding = findings.find(({ code }) => code === "topic-id-missing" || code === "topic-id-garbled");
    const step = finding && planTopicId(this.log, this.node, this.remarks);
    if (finding && !step) this.remaining.push({ ...finding, remedy: TOPIC_ID_UNKNOWN, command: null });
    return step ? [step] : [];
  }

  private planRewrites(
    { segmentFixes, rollOffset, fills }: LogFixes,
    aborted: AbortedTransaction[],
    endOfLog: number,
  ): Step[] {
    const steps: Step[] = [];
    const active = segmentFixes.at(-1);
    if (active && rollOffset !== undefined) {
      // Roll before removing anything, to keep the end offset. That closes the segment, and a padded time index would then make it expire.
      if (active.change === "replace") steps.push({ kind: "reindex", segment: active.segment, parts: ["timeindex"] });
      steps.push({ kind: "roll", baseOffset: rollOffset });
    }
    // No record may come back before the tombstone or the marker that hides it.
    for (const { segment, change } of fills ? segmentFixes.toReversed() : segmentFixes) {
      if (change === "delete") steps.push({ kind: "delete", segment });
      if (change === "replace")
        steps.push({ kind: "replace", segment, edit: { kind: "copy" }, aborted, estimatedBytes: sizeAfter(segment) });
    }
    const keepsTransactions = swapKeepsTransactions((name) => this.log.fileNames.includes(name));
    for (const group of groupsToJoin(segmentFixes)) {
      requireJoinable(group, endOfLog, keepsTransactions);
      for (const { path } of group.slice(1))
        this.remarks.fixes.push({ file: path, action: `join it to ${basename(group[0].path)}` });
      const members = group.map(({ kept, ...member }) => member);
      const estimatedBytes = group.reduce((sum, member) => sum + sizeAfter(member), 0);
      steps.push({ kind: "merge", formGroups: () => [members], estimatedBytes });
    }
    return steps;
  }
}
