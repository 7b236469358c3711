/** Prometheus's text format. Alerts depend on the names of metrics and labels, so they are permanent. */

import { basename, dirname, resolve } from "node:path";
import type { ClusterResult, StatsResult, VerifyResult } from "../../index.js";
import { printable } from "../../text.js";
import { SEVERITIES } from "../monitoring.js";
import type { Terminal } from "../terminal.js";

type Labels = Readonly<Record<string, string | number>>;
type Sample = readonly [labels: Labels, value: number];

const NEXT_STARTS = ["refused", "loses-data", "keeps-data", "unknown"];

const quoted = (value: string | number): string =>
  `"${String(value).replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** Samples with the same labels are added up, since the node exporter rejects a series that occurs twice. */
function printGauge({ out }: Terminal, name: string, help: string, samples: number | readonly Sample[]): void {
  const series = new Map<string, number>();
  for (const [labels, value] of typeof samples === "number" ? [[{}, samples] as Sample] : samples) {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quoted(text)}`);
    const key = pairs.length > 0 ? `${name}{${pairs.join()}}` : name;
    series.set(key, (series.get(key) ?? 0) + value);
  }
  if (series.size > 0) out.line(`# HELP ${name} ${help}\n# TYPE ${name} gauge`);
  for (const [key, value] of series) out.line(`${out.sink.isTerminal ? printable(key) : key} ${value}`);
}

/** How often each value occurs, with a 0 for those that do not, so that an alert always has its series. */
const tally = (label: string, values: readonly string[], occurrences: readonly string[]): Sample[] =>
  values.map((value) => [{ [label]: value }, occurrences.filter((one) => one === value).length]);

/** Prints what `verify` and `cluster` have alike, and gives a printer for the command's other gauges. */
function printCheckMetrics(terminal: Terminal, command: string, { findings, nodes }: VerifyResult | ClusterResult) {
  const gauge = (name: string, help: string, samples: number | Sample[]) =>
    printGauge(terminal, `kseg_${command}_${name}`, help, samples);
  const bySeverity = findings.map(({ severity, count }): Sample => [{ severity }, count]);
  const byCode = findings.map(({ code, severity, count }): Sample => [{ code, severity }, count]);
  const starts = tally(
    "next_start",
    NEXT_STARTS,
    nodes.map(({ nextStart }) => nextStart),
  );
  gauge("findings", "Findings, by severity.", [...tally("severity", SEVERITIES, []), ...bySeverity]);
  gauge("findings_by_code", "Findings of each code that has any.", byCode);
  gauge("nodes", "Nodes, by what their next start would do.", starts);
  return gauge;
}

export function printVerifyMetrics(terminal: Terminal, result: VerifyResult): void {
  const gauge = printCheckMetrics(terminal, "verify", result);
  const worst = result.partitions.map(({ severity }) => severity ?? "none");
  gauge("partitions", "Partitions, by their worst finding.", tally("severity", [...SEVERITIES, "none"], worst));
  gauge("segments", "Segments that the findings cover.", result.segmentCount);
  gauge("size_bytes", "Size of the segments that the findings cover.", result.sizeBytes);
  gauge("read_segments", "Segments that this run read.", result.state?.readSegmentCount ?? result.segmentCount);
  gauge("read_bytes", "Size of the segments that this run read.", result.state?.readBytes ?? result.sizeBytes);
}

export function printClusterMetrics(terminal: Terminal, result: ClusterResult): void {
  const gauge = printCheckMetrics(terminal, "cluster", result);
  const partitions = result.topics.flatMap((topic) => topic.partitions);
  const goodCopies = partitions.map(({ good, unknown }) =>
    good.length > 1 ? "several" : unknown.length > 0 ? "unknown" : good.length === 1 ? "one" : "none",
  );
  const diverged = result.partitions.flatMap(({ replicas }) => replicas.filter((one) => one.divergesAt !== null));
  const canElect = result.quorum?.canElect ?? null;
  gauge("unknown_nodes", "Nodes that the metadata names and that were not given.", result.unknownNodes.length);
  gauge(
    "partitions",
    "Partitions, by their good copies.",
    tally("good_copies", ["none", "one", "several", "unknown"], goodCopies),
  );
  for (const state of ["damaged", "missing"] as const)
    gauge(`${state}_replicas`, `Replicas that are ${state}.`, partitions.flatMap((one) => one[state]).length);
  gauge("diverged_replicas", "Replicas with records that the best copy does not have.", diverged.length);
  if (canElect !== null) gauge("quorum_can_elect", "1 if a majority of voters has an intact metadata log.", +canElect);
}

type Partition = StatsResult["partitions"][number];

const labelsOf = ({ directory, topic, partition, state }: Partition): Labels => ({
  log_dir: dirname(resolve(directory)),
  topic: topic ?? basename(resolve(directory)),
  partition: partition ?? "",
  state: state ?? "live",
});

export function printStatsMetrics(terminal: Terminal, { partitions, paths, problems }: StatsResult): void {
  const gauge = (name: string, help: string, samples: number | Sample[]) =>
    printGauge(terminal, `kseg_stats_${name}`, help, samples);
  const each = (field: "bytes" | "otherBytes" | "segmentCount") =>
    partitions.map((one): Sample => [labelsOf(one), one[field]]);
  const byKind = (field: "bytes" | "records") =>
    partitions.flatMap((one) =>
      Object.entries(one.content?.kinds ?? {}).map(([kind, sum]): Sample => [{ ...labelsOf(one), kind }, sum[field]]),
    );
  const free = paths.map(({ path, freeBytes }): Sample => [{ path: resolve(path) }, freeBytes]);
  gauge("log_bytes", "Data in a partition's .log files.", each("bytes"));
  gauge("other_bytes", "Size of a partition's indexes, snapshots and leftovers.", each("otherBytes"));
  gauge("segments", "Segments in a partition.", each("segmentCount"));
  gauge("records", "Records in a partition, by kind.", byKind("records"));
  gauge("record_bytes", "Stored size of a partition's records, by kind.", byKind("bytes"));
  gauge("free_bytes", "Free space on the file system of a path.", free);
  gauge("problems", "Places that could not be read or are in doubt, up to 100.", problems.length);
}
