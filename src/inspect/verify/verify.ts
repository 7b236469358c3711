import { resolve } from "node:path";
import type { ErrorFields } from "../../base/errors.js";
import { KsegError, usageError } from "../../base/errors.js";
import {
  locateTargets,
  logDirectoryOf,
  type PartitionSelection,
  selectInAll,
  type Target,
} from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { type CommonOptions, Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { openLoneSegment, totalBytes } from "../../log/segment.js";
import { overlapping } from "../../parallel/pool.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import type { Severity } from "./catalogue.js";
import {
  BoundedList,
  bySeverity,
  describeFault,
  type Fault,
  FINDINGS_PER_KIND,
  type Finding,
  faultsOfFailure,
  kindOf,
  SEVERITIES,
} from "./findings.js";
import { readCheckpoints, verifyLogDirectoryFiles } from "./log-directory.js";
import { noteOnUnseenMetadata } from "./lost-metadata.js";
import type { NodeOutcome } from "./node.js";
import { NodeCheck } from "./node.js";
import type { PartitionCheck } from "./partition.js";
import { type CheckOptions, checkEntries, faultsOfSegment, planSegments, verifyPartition } from "./partition.js";
import { readTxnIndex } from "./producers.js";
import { checkSegment, type SegmentJob } from "./segment.js";
import { checkMetadataSnapshot, readSideFile, SIDE_FILES, type SideFile } from "./side-files.js";
import type { StateOutcome } from "./state.js";
import { VerifyState } from "./state.js";

/** The options of `verify`. Schemas imply `deep`, and have every key and value decoded. */
export interface VerifyOptions extends CommonOptions, PartitionSelection, SettingsOptions, CheckOptions, SchemaOptions {
  /**
   * A file, outside any log directory, in which to remember the sound segments. A later run then reads only those that
   * changed or had a finding, and a share of the rest.
   */
  readonly state?: string;
  /** With `state`: each segment is read at least once in this many runs. By default 24. */
  readonly rereadEvery?: number;
}

export interface PartitionOutcome {
  readonly directory: string;
  /** That of its worst finding, or null if it has none. */
  readonly severity: Severity | null;
}

/** What `verify` found. */
export interface VerifyResult {
  /** Errors first, then warnings, then notes. Past 1,000 of one kind, each further partition has one, with a count. */
  readonly findings: readonly Finding[];
  readonly counts: Readonly<Record<Severity, number>>;
  readonly partitions: readonly PartitionOutcome[];
  /** One for each node of which a whole log directory was given. */
  readonly nodes: readonly NodeOutcome[];
  /** What could not be known, and so was not checked. */
  readonly notes: readonly string[];
  readonly segmentCount: number;
  readonly batchCount: number;
  /** Of the logs that were checked. Like the counts, it includes the segments that `state` spared. */
  readonly sizeBytes: number;
  readonly state?: StateOutcome;
  /** Present if the state could not be saved. */
  readonly problems?: readonly ErrorFields[];
}

type LogCheck = (log: Log, node: Node) => Promise<PartitionCheck>;

export async function verify(path: string | readonly string[], given: VerifyOptions = {}): Promise<VerifyResult> {
  const context = new Context(given);
  const schemaSet = given.indexesOnly ? undefined : await loadSchemas(context, given);
  const options = schemaSet ? { ...given, deep: true, schemaSet } : given;
  // A mistyped path should not wait for a terabyte to be read.
  const targets = locateTargets(context.disk, path);
  // Partitions are listed first, so that the metadata log knows every one that a running broker has made.
  const selected = selectInAll(context.disk, targets, options);
  const state = VerifyState.open(context, options);
  const nodeOf = await Node.openAll(context, targets, options);
  const checkLog: LogCheck = (log, node) => verifyPartition(context, log, node, options, state?.checkSegments);
  const result = await verifySelected(context, selected, nodeOf, options, checkLog);
  return { ...result, ...state?.save(result) };
}

export async function verifySelected(
  context: Context,
  selected: ReturnType<typeof selectInAll>,
  nodeOf: (target: Target) => Node,
  options: VerifyOptions,
  checkLog: LogCheck,
): Promise<VerifyResult> {
  const verifier = new Verifier(context, options, checkLog);
  const whole = selected.filter(
    ([target]) => target.kind === "log-directory" && target.logDirectory && !options.indexesOnly,
  );
  const nodes = [...new Set(whole.map(([target]) => nodeOf(target)))];
  for (const node of nodes) await verifier.checkNode(node);
  for (const [target, locations] of selected) await verifier.checkTarget(target, nodeOf(target), locations);
  const notes = [...selected.flatMap(([target]) => nodeOf(target).notes), ...nodes.flatMap(noteOnUnseenMetadata)];
  return verifier.finish(options.indexesOnly ? [] : [...new Set(notes)]);
}

async function bytesIn(context: Context, locations: readonly PartitionLocation[]): Promise<number> {
  let bytes = 0;
  for (const location of context.across("measuring", locations)) {
    await context.pace(0);
    try {
      bytes += totalBytes((await Log.open(context, location)).segments);
    } catch (error) {
      // The check will meet the same error, and report it.
      if (!(error instanceof KsegError)) throw error;
    }
  }
  return bytes;
}

class Verifier {
  private readonly findings = new BoundedList(FINDINGS_PER_KIND, kindOf);
  private readonly partitions: PartitionOutcome[] = [];
  private readonly nodeChecks = new Map<Node, NodeCheck>();
  private readonly wholeDirectories = new Set<string>();
  // A shell pattern may name thousands of segments of one partition.
  private lastPlan: { directory: string; jobs: Map<string, SegmentJob> } | undefined;
  private readonly totals = { segmentCount: 0, batchCount: 0, sizeBytes: 0 };

  constructor(
    private readonly context: Context,
    private readonly options: VerifyOptions,
    private readonly checkLog: LogCheck,
  ) {}

  async checkNode(node: Node): Promise<void> {
    const check = await NodeCheck.of(this.context, node, this.options);
    this.nodeChecks.set(node, check);
    this.add(node, check.findings);
  }

  async checkTarget(target: Target, node: Node, locations: readonly PartitionLocation[]): Promise<void> {
    const { context, options } = this;
    readCheckpoints(logDirectoryOf(target));
    if (target.kind === "file") return this.checkFile(target, node);
    if (target.kind === "log-directory" && target.logDirectory && !options.indexesOnly) {
      this.add(node, await verifyLogDirectoryFiles(context, node, target.logDirectory));
      if (!options.topics && !options.partitions) this.wholeDirectories.add(target.logDirectory.path);
    }
    const check = (location: PartitionLocation) => this.checkPartition(location, node, target.kind === "partition");
    const checkAll = async () => {
      for await (const [location, findings] of overlapping(context, locations, check)) {
        const severity = SEVERITIES.find((one) => findings.some((finding) => finding.severity === one)) ?? null;
        this.partitions.push({ directory: location.directory, severity });
        this.add(node, findings);
      }
    };
    if (locations.length < 2 || !context.isWatched) return checkAll();
    await context.inOnePhase(`${target.path}: verifying`, await bytesIn(context, locations), checkAll);
  }

  finish(notes: readonly string[]): VerifyResult {
    for (const [node, check] of this.nodeChecks) this.add(node, check.metadataFindings());
    const nodes = [...this.nodeChecks.values()].map((check) => check.outcome(this.wholeDirectories));
    return { ...bySeverity(this.findings.items), partitions: this.partitions, nodes, notes, ...this.totals };
  }

  private add(node: Node, findings: readonly Finding[]): void {
    this.nodeChecks.get(node)?.weigh(findings);
    this.findings.startGroup();
    for (const finding of findings) this.findings.add(finding);
  }

  private count(segmentCount: number, batchCount: number, sizeBytes: number): void {
    this.totals.segmentCount += segmentCount;
    this.totals.batchCount += batchCount;
    this.totals.sizeBytes += sizeBytes;
  }

  private async checkPartition(location: PartitionLocation, node: Node, isNamed: boolean) {
    const { context, options } = this;
    const { directory, name } = location;
    const describe = (faults: Fault[]) => faults.map((fault) => describeFault(fault, directory, directory));
    try {
      const log = await Log.open(context, location);
      this.nodeChecks.get(node)?.see(log);
      if (!isNamed && (name?.state === "delete" || name?.state === "stray")) {
        if (options.indexesOnly) return [];
        const setAside: Fault = { kind: "set-aside-directory", file: directory, problem: `it is marked ${name.state}` };
        return describe([setAside, ...(await checkEntries(context, log, node))]);
      }
      const report = await this.checkLog(log, node);
      this.count(report.segmentCount, report.batchCount, report.sizeBytes);
      return report.findings;
    } catch (error) {
      const vanished: Fault = {
        kind: "changed-while-read",
        file: directory,
        problem: "it was moved or changed, and was not checked",
      };
      return describe([faultsOfFailure(error, directory)[0] ?? vanished]);
    }
  }

  /** A log is checked with its indexes, an index against its log, and any other file on its own. */
  private async checkFile({ path, fileKind, location }: Target & { kind: "file" }, node: Node): Promise<void> {
    const { context, options } = this;
    const faults: Fault[] = [];
    let scope = location.directory;
    if (fileKind === "log" || fileKind === "index" || fileKind === "timeindex") {
      const job = await this.jobFor(path, location, node);
      context.startPhase(`${path}: verifying`, job.segment.info.size);
      const report = await checkSegment(context, job);
      faults.push(...faultsOfSegment(report, { indexesOnly: options.indexesOnly || fileKind !== "log" }));
      readTxnIndex(context, job.segment, faults);
      this.count(1, report.batchCount, report.sizeBytes);
      if (job.isLone) scope = job.segment.path;
    } else if (fileKind === "json" || (options.indexesOnly && fileKind !== "txnindex")) {
      const remedy = "name a segment, an index, a partition or a log directory";
      throw usageError({ code: "not-kafka-data", file: path, problem: "this file has nothing to check", remedy });
    } else if (fileKind === "kraft-snapshot") {
      faults.push(...(await checkMetadataSnapshot(context, path)));
    } else {
      readSideFile(context.disk, path, SIDE_FILES[fileKind] as SideFile<unknown>, faults);
    }
    this.add(
      node,
      faults.map((fault) => describeFault(fault, scope)),
    );
  }

  /** A segment in its partition is judged by its place there. */
  private async jobFor(path: string, location: PartitionLocation, node: Node): Promise<SegmentJob> {
    const segment = await openLoneSegment(this.context, path);
    const { directory, name } = location;
    if (this.lastPlan?.directory !== directory) {
      const jobs = name ? planSegments(await Log.open(this.context, location), node, this.options) : [];
      this.lastPlan = { directory, jobs: new Map(jobs.map((job) => [resolve(job.segment.path), job])) };
    }
    const job = this.lastPlan.jobs.get(resolve(segment.path));
    const { deep: isDeep, schemaSet } = this.options;
    const payloads = schemaSet && { schemaSet, topic: name?.topic ?? null, logStartOffset: 0 };
    return job ?? { segment, start: "unknown", recoveryPoint: 0, isLone: true, isDeep, payloads };
  }
}
