import { dirname, sep } from "node:path";
import type { ClusterFinding, Severity, VerifyResult } from "../../index.js";
import { formatBytes, formatCount, plural, printable, shellPath } from "../../text.js";
import { PAGE_WIDTH, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { groupBy } from "./words.js";

/** One of `verify`'s, or of `cluster`'s. */
type Finding = Omit<ClusterFinding, "node">;

const SECTIONS = [
  { severity: "error", heading: "Stops the broker or its readers", paint: "bad" },
  { severity: "warning", heading: "Loses data", paint: "warning" },
  { severity: "note", heading: "Harmless", paint: "faint" },
] as const satisfies { severity: Severity; heading: string; paint: string }[];

/** If more findings than this are of one kind, only the first is shown. */
const MAX_LISTED = 3;
const MAX_UNDECODABLE_LISTED = 20;
const INDENT = "    ";

export function printVerification(terminal: Terminal, result: VerifyResult): void {
  const { out, style } = terminal;
  const { partitions, segmentCount, batchCount, sizeBytes, counts } = result;
  printFindings(terminal, result.findings);
  const logs = `${plural(segmentCount, "segment")}, ${plural(batchCount, "batch", "batches")}, ${formatBytes(sizeBytes)}`;
  if (partitions.length > 0) out.line(`Checked ${plural(partitions.length, "partition")}: ${logs}.`);
  else if (segmentCount > 0) out.line(`Checked ${logs}.`);
  if (result.state) out.line(wrap(describeReading(result.state)));
  for (const note of result.notes) out.line(wrap(printable(`Note: ${note}.`)));
  for (const node of result.nodes) if (node.hasSettings) out.line(wrap(printable(describeNode(node))));
  const notes = plural(counts.note, "note");
  if (counts.error + counts.warning === 0) {
    out.line(style.good(counts.note === 0 ? "Nothing is wrong." : `Nothing is wrong (${notes}).`));
    return;
  }
  const affected = partitions.filter(({ severity }) => severity === "error" || severity === "warning").length;
  const spread = partitions.length > 1 && affected > 0 ? `; ${plural(affected, "partition")} affected` : "";
  out.line(style.bad(`${plural(counts.error, "error")}, ${plural(counts.warning, "warning")}, ${notes}${spread}.`));
}

const describeReading = ({ readSegmentCount, readBytes, rereadEvery }: NonNullable<VerifyResult["state"]>): string =>
  `This run read ${plural(readSegmentCount, "segment")}, ${formatBytes(readBytes)}. ` +
  `Each is read at least once in ${plural(rereadEvery, "run")}.`;

const MODES = { kraft: "KRaft", zookeeper: "ZooKeeper", unknown: "KRaft or ZooKeeper" };
const NEXT_STARTS = {
  refused: "will not start",
  "loses-data": "will start, but not with all its data",
  "keeps-data": "will start with all its data",
  unknown: "may or may not start with all its data",
};

function describeNode({ id, mode, isRunning, nextStart, explanation }: VerifyResult["nodes"][number]): string {
  const name = `${id === null ? "The node" : `Node ${id}`} (${MODES[mode]}${isRunning ? ", running now" : ""})`;
  return `${name} ${NEXT_STARTS[nextStart]}${explanation === undefined ? "" : `: ${explanation}`}.`;
}

/** By severity, with findings of one kind together. */
export function printFindings(terminal: Terminal, findings: readonly Finding[]): void {
  const { out, style } = terminal;
  for (const { severity, heading, paint } of SECTIONS) {
    const groups = groupBy(findings, (one) => (one.severity === severity ? [`${one.code}/${one.situation}`] : []));
    if (groups.size > 0) out.line(style.strong(style[paint](heading)));
    for (const group of groups.values()) printGroup(terminal, group);
  }
}

function printGroup({ out, style }: Terminal, group: readonly Finding[]): void {
  const [first] = group;
  const count = group.reduce((sum, finding) => sum + finding.count, 0);
  const times = count > 1 ? ` (${formatCount(count)} times)` : "";
  out.line(style.strong(wrap(`${first.code}: ${first.title}${times}`, "  ")));
  // Each of these needs a step of its own, where one command fixes all of another kind.
  const some = first.code === "undecodable-record" ? group.slice(0, MAX_UNDECODABLE_LISTED) : [first];
  const listed = group.length > MAX_LISTED ? some : group;
  for (const finding of listed) {
    out.line(wrapPath(printable(finding.file)));
    out.line(wrap(printable([...placeOf(finding), finding.problem].join(": ")), `${INDENT}  `));
  }
  if (count > listed.length) {
    const directories = new Set(group.map(({ directory }) => directory)).size;
    const spread = directories > 1 ? `; ${plural(directories, "partition")} in all` : "";
    out.line(style.faint(`${INDENT}and ${formatCount(count - listed.length)} more${spread}`));
  }
  out.line(wrap(printable([first.broker, first.remedy ?? []].flat().join(" ")), INDENT));
  const commands = commandsOf(group);
  for (const command of commands.slice(0, MAX_LISTED))
    out.line(`${INDENT}${style.faint("$")} ${style.command(command)}`);
  if (commands.length > MAX_LISTED) out.line(style.faint(`${INDENT}and the same for the rest, which --json lists`));
  out.line();
}

function placeOf({ position, offset, lastOffset }: Finding): string[] {
  const offsets = lastOffset === offset ? `offset ${offset}` : `offsets ${offset} to ${lastOffset}`;
  const parts = [position === undefined ? [] : `byte ${position}`, lastOffset === undefined ? [] : offsets].flat();
  return parts.length > 0 ? [parts.join(", ")] : [];
}

/** A path that is too long for the line breaks after a separator. */
function wrapPath(path: string): string {
  const lines = [INDENT];
  for (const part of path.split(sep).map((name, slot, all) => (slot < all.length - 1 ? name + sep : name))) {
    const line = lines[lines.length - 1];
    if (line.length + part.length > PAGE_WIDTH && line !== INDENT) lines.push(INDENT + part);
    else lines[lines.length - 1] += part;
  }
  return lines.join("\n");
}

/** One command on a log directory fixes many of its partitions. */
function commandsOf(group: readonly Finding[]): string[] {
  const distinct = (commands: (string | null)[]) => [...new Set(commands.filter((command) => command !== null))];
  const widened = ({ command, directory }: Finding) => {
    const [, start, rest] = /^(kseg (?:repair|reindex) )(.*)$/.exec(command ?? "") ?? [];
    if (directory === undefined || !`${rest} `.startsWith(`${shellPath(directory)} `)) return command;
    return start + rest.replace(shellPath(directory), () => shellPath(dirname(directory)));
  };
  const commands = distinct(group.map(({ command }) => command));
  return commands.length <= MAX_LISTED ? commands : distinct(group.map(widened));
}
