/** Describes one node, for `cluster` to compare with the others. */

import { dirname, join, resolve } from "node:path";
import { usageError } from "../../base/errors.js";
import { locateTargets, selectInAll } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { isSetAside, METADATA_TOPIC, parsePartitionName } from "../../codec/files/names.js";
import type { CommonOptions } from "../../io/context.js";
import { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { epochsOf } from "../../log/epochs.js";
import { Log } from "../../log/log.js";
import type { Fault, Finding } from "../verify/findings.js";
import { describeFault, faultsOfFailure } from "../verify/findings.js";
import { checkpointOf } from "../verify/log-directory.js";
import type { PartitionCheck } from "../verify/partition.js";
import { verifyInPart, verifyPartition } from "../verify/partition.js";
import { needsRefetch } from "../verify/refetch.js";
import { verifySelected } from "../verify/verify.js";
import type { Inventory, InventoryFinding, InventoryPartition } from "./format.js";
import { INVENTORY_FORMAT, INVENTORY_VERSION } from "./format.js";
import { describeMetadata, voterIdsOf } from "./metadata.js";
import { cutOffsetOf, directoriesToRecover, segmentsToRecover } from "./recovery.js";
import { readTail } from "./tail.js";
import { TraceReader } from "./traces.js";

/** The options of `inventory`. */
export interface InventoryOptions extends CommonOptions, Omit<SettingsOptions, "config"> {
  /** Read and check every record, as `verify` does with `deep`, and take digests from all over each log. */
  readonly deep?: boolean;
}

/** The messages of these hold only paths, ids and offsets. Others may quote a file, or give the CRC of a short record. */
const QUOTES_NOTHING =
  /^(replica-missing|duplicate-partition|move-unfinished|partition-unassigned|leader-epoch-ahead|checkpoint-past-end|meta-properties-missing|log-directory-empty|(cluster|node)-id-mismatch|directory-id-duplicate|mode-mismatch|metadata-log-\w+|voters-changed|foreign-directory|not-writable|unreadable|unclean-shutdown|broker-running|restore-unfinished)$/;

export const UNCLEAN_ELECTION = "unclean.leader.election.enable";

/** As a mount point is while its disk is not mounted. */
export const isEmptyDirectory = (disk: Disk, path: string): boolean =>
  disk.stat(path)?.kind === "directory" && disk.list(path).every((name) => name === "lost+found");

export async function inventory(path: string | readonly string[], options: InventoryOptions = {}): Promise<Inventory> {
  const context = new Context(options);
  // Its paths are for commands that are run later, from anywhere.
  const paths = [path].flat().map((one) => resolve(one));
  const empty = paths.filter((one) => isEmptyDirectory(context.disk, one));
  const others = empty.length === paths.length ? paths : paths.filter((one) => !empty.includes(one));
  const brokerConfig = options.brokerConfig && resolve(options.brokerConfig);
  const [node, other] = await openNodes(context, others, { ...options, brokerConfig });
  if (!other) return describeNode(context, node, options, empty);
  throw usageError({
    code: "needs-node",
    file: other.directories[0].path,
    problem: `this is not a directory of the same node as ${node.directories[0].path}`,
    remedy:
      "take one inventory for each node; if one node does have both, name its server.properties with `brokerConfig`",
  });
}

export async function openNodes(context: Context, paths: readonly string[], options: SettingsOptions): Promise<Node[]> {
  const targets = locateTargets(context.disk, paths);
  const part = targets.find((target) => target.kind !== "log-directory" || !target.logDirectory);
  if (part) {
    const remedy = "name entries of log.dirs; `kseg diff` compares single partitions";
    throw usageError({ code: "needs-node", file: part.path, problem: "this is not a log directory", remedy });
  }
  return [...new Set(targets.map(await Node.openAll(context, targets, options)))];
}

/** `emptyPaths` were given as the node's, and hold nothing. */
export async function describeNode(
  context: Context,
  node: Node,
  { deep = false }: InventoryOptions,
  emptyPaths: readonly string[] = [],
): Promise<Inventory> {
  const { disk } = context;
  const { id, config, metadataLog } = node;
  if (id === undefined) {
    throw usageError({
      code: "needs-node",
      file: node.directories[0].path,
      problem: "no meta.properties says which node this is",
      remedy: "take the node's inventory with its server.properties: `kseg inventory --broker-config FILE`",
    });
  }
  const readable = node.directories.filter(({ names }) => names.some((name) => name !== "lost+found"));
  const partitions: InventoryPartition[] = [];
  const traces = new TraceReader(context, node, deep);
  const recovered = directoriesToRecover(node);
  const checkLog = async (log: Log) => {
    const [report, partition] = await describeLog(log, node, deep, recovered.has(log.logDirectory));
    if (partition) partitions.push({ ...partition, ...(await traces.read(log, partition.logEndOffset)) });
    return report;
  };
  const targets = readable.map(({ path, logDirectory }) => ({ kind: "log-directory", path, logDirectory }) as const);
  const selected = selectInAll(disk, targets, {});
  const verified = await verifySelected(context, selected, () => node, {}, checkLog);
  // `verify` skips what a broker has set aside, which may be the only evidence that `restore` has.
  const unread: Fault[] = [];
  for (const location of selected.flatMap(([, locations]) => locations)) {
    if (!location.name || !isSetAside(location.name)) continue;
    try {
      await checkLog(await Log.open(context, location));
    } catch (error) {
      const faults = faultsOfFailure(error, location.directory);
      // A running broker may be deleting it.
      if (!node.isRunning) unread.push(...faults);
    }
  }

  const unnamed = emptyPaths.filter((path) => !node.directories.some((one) => resolve(one.path) === path));
  const kind = node.mode.kind === "kraft" ? "meta-properties-missing/empty-directory" : "log-directory-empty";
  const faults = unnamed.map((file): Fault => ({ kind, file, problem: "it is empty" }));
  const isReported = ({ kind, file }: Fault) => verified.findings.some((one) => one.code === kind && one.file === file);
  faults.push(...unread.filter((fault) => !isReported(fault)));
  if (!node.isComplete && !node.metadata && !node.isRunning) faults.push(...listedButGone(node));
  const { nextStart } = verified.nodes[0];
  const defaults = [node.metadata?.image.brokerConfigs(id), node.metadata?.image.brokerConfigs(""), config?.values];
  return {
    format: INVENTORY_FORMAT,
    version: INVENTORY_VERSION,
    isDeep: deep,
    node: {
      id,
      clusterId: node.directories.find(({ identity }) => identity?.nodeId === id)?.identity?.clusterId ?? null,
      mode: node.mode.kind,
      directories: [
        ...node.directories.map((one) => ({
          path: one.path,
          id: one.identity?.directoryId ?? null,
          isReadable: readable.includes(one),
        })),
        ...unnamed.map((path) => ({ path, id: null, isReadable: false })),
      ],
      hasSettings: node.isComplete,
      metadataDirectory: metadataLog
        ? dirname(metadataLog.directory)
        : ((node.isComplete ? config?.metadataDirectory : undefined) ?? node.directories[0].path),
      voterIds: voterIdsOf(node),
      electsUncleanly: defaults.some((values) => values?.get(UNCLEAN_ELECTION)?.trim().toLowerCase() === "true"),
      isRunning: node.isRunning,
      nextStart:
        unnamed.length > 0 && node.mode.kind === "kraft"
          ? "refused"
          : nextStart === "keeps-data" && !deep
            ? "unknown"
            : nextStart,
    },
    metadata: describeMetadata(node),
    findings: [...faults.map((fault) => describeFault(fault, fault.file)), ...verified.findings].map(withoutContent),
    partitions: partitions.sort((a, b) => (a.directory < b.directory ? -1 : 1)),
    traces: await traces.finish(),
  };
}

/** With neither settings nor metadata, only a checkpoint tells what the broker held. */
function listedButGone({ directories }: Node): Fault[] {
  const present = new Set(directories.flatMap(({ names }) => names));
  return directories.flatMap(({ path, logDirectory }) =>
    [...(logDirectory.isReadable("highWatermark") ? logDirectory.checkpoint("highWatermark") : [])]
      .filter(([key, { offset }]) => offset > 0 && !present.has(key) && parsePartitionName(key))
      .map(([key, { offset }]): Fault => {
        const problem = `it had reached offset ${offset}, and is in none of the directories given`;
        return { kind: "replica-missing/replicated", file: join(path, key), problem };
      }),
  );
}

async function describeLog(
  log: Log,
  node: Node,
  deep: boolean,
  isRecovered: boolean,
): Promise<[PartitionCheck, InventoryPartition?]> {
  const { context, name, directory } = log;
  const { offset: logEndOffset, doubt } = await log.end();
  const { digests, suspects, lastEpoch } = await readTail(log, logEndOffset, deep);
  if (doubt) for (const segment of log.segments.slice(-1)) suspects.add(segment);
  const toRecover = isRecovered && !log.isMetadata ? segmentsToRecover(log) : [];
  for (const segment of toRecover) suspects.add(segment);
  const report = await (deep ? verifyPartition(context, log, node, { deep }) : verifyInPart(log, node, suspects));
  if (!name || name.topic === METADATA_TOPIC) return [report];
  const cutOffset = cutOffsetOf(toRecover, report.findings, logEndOffset);
  const epochs = await epochsOf(log, logEndOffset, lastEpoch);
  const partition = {
    ...name,
    topicId: node.topicIdOf(log) ?? null,
    directory,
    logStartOffset: log.startOffset,
    logEndOffset,
    highWatermark: checkpointOf(log, "highWatermark") ?? null,
    epochs: { offsets: epochs.map(([, offset]) => offset), values: epochs.map(([epoch]) => epoch) },
    segmentCount: log.segments.length,
    sizeBytes: log.bytes(),
    isDamaged: doubt !== undefined || report.findings.some(needsRefetch),
    digests,
    ...(cutOffset !== undefined && { cutOffset }),
  };
  return [report, partition];
}

const withoutContent = (finding: Finding): InventoryFinding => {
  const { code, situation, severity, count, directory, file, position, offset, lastOffset, title } = finding;
  const problem = QUOTES_NOTHING.test(code) ? finding.problem : title;
  return { code, situation, severity, count, directory, file, position, offset, lastOffset, problem };
};
