/** The report of `erase --check`. It is meant to be filed, so all of it is on standard output, with whole paths. */

import type { ErasureCheck } from "../../index.js";
import { formatBytes, formatCount, formatTime, KsegError, plural, printable, toJson } from "../../text.js";
import { ksegVersion } from "../load.js";
import { renderTable } from "../table.js";
import type { Terminal } from "../terminal.js";
import { describeRecords, describeRun } from "./erase.js";
import { printSection } from "./rewrite.js";

type Place = ErasureCheck["places"][number];

const KINDS: Record<Place["kind"], string> = {
  partition: "partition",
  future: "move between disks",
  delete: "being deleted",
  stray: "stray",
  backup: "backup",
  other: "other files",
};

const KEYS_SHOWN = 20;

export function printErasureCheck(terminal: Terminal, report: ErasureCheck): void {
  const { out, style } = terminal;
  const { places, matches, unreadable, unreadableCount } = report;
  const list = (title: string, lines: readonly string[]) =>
    lines.length > 0 && out.line(`${title}\n${lines.map((line) => `  ${printable(line)}`).join("\n")}\n`);
  out.line(`Checked by kseg ${ksegVersion()} on ${printable(report.host)} at ${formatTime(report.now)}\n`);
  list(style.strong("Searched for"), describeSearch(report.searchedFor));
  out.line(`${renderTable(style, ["Place", "Kind", ">Files", ">Size", ">Records", ">Matches"], places.map(rowOf))}\n`);

  const files = places.flatMap(({ directory, files }) =>
    files.map((file) => ({ ...file, path: `${directory}/${file.name}` })),
  );
  list(
    style.strong("Leftover and other files that were searched"),
    files.filter(({ name }) => !/^\d{20}\.log$/.test(name)).map(({ path }) => path),
  );
  list(
    style.bad("Matches"),
    files.flatMap((file) => (file.matches > 0 ? `${file.path}: ${describeRecords(file.matches, file.offsets)}` : [])),
  );
  const more = unreadableCount - unreadable.length;
  list(style.bad("Could not be read"), [
    ...unreadable.map((problem) => new KsegError("refused", problem).message),
    ...(more > 0 ? [`and ${formatCount(more)} more`] : []),
  ]);
  printSection(terminal, style.strong("Notes"), report.notes);

  const found =
    matches === 0 ? "No record matches" : `${plural(matches, "record")} ${matches === 1 ? "matches" : "match"}`;
  if (report.isClean) out.line(`${style.good("Passed.")} ${found}, and everything could be read.`);
  else
    out.line(
      `${style.bad("Failed.")} ${found}.${unreadableCount > 0 ? " What could not be read may hold matches." : ""}`,
    );
  for (const path of report.absentFields)
    out.line(`${style.warning("Warning:")} no record has the field ${printable(path)}. Check its spelling.`);
}

function rowOf({ directory, kind, files }: Place): string[] {
  const sum = (measure: "sizeBytes" | "records" | "matches") => files.reduce((total, file) => total + file[measure], 0);
  const counts = [formatCount(files.length), formatBytes(sum("sizeBytes")), formatCount(sum("records"))];
  return [printable(directory), KINDS[kind], ...counts, formatCount(sum("matches"))];
}

function describeSearch(search: ErasureCheck["searchedFor"]): string[] {
  const { topics, partitions, offsets, keys, keyCount = 0, headers = [] } = search;
  const anyOf = (label: string, items?: readonly unknown[]) => (items ? [`${label} ${items.join(" or ")}`] : []);
  const others = keyCount > KEYS_SHOWN ? [`one of ${formatCount(keyCount - KEYS_SHOWN)} more`] : [];
  return [
    ...anyOf("topic", topics),
    ...anyOf("partition", partitions),
    ...anyOf("offset", offsets?.map(describeRun)),
    ...anyOf("key", keys && [...keys.slice(0, KEYS_SHOWN).map((key) => toJson(key)), ...others]),
    ...(search.where ?? []),
    ...[search.schemas, search.keySchema, search.valueSchema].flatMap((path) => (path ? `decoded with ${path}` : [])),
    ...headers.map(({ key, value }) => `header ${toJson(key)}${value === undefined ? "" : ` = ${toJson(value)}`}`),
  ];
}
