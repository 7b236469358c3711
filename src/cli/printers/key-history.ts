/** `lookup --key`. A busy key has millions of records, so its history streams as a dump does, even as one JSON document. */

import { type KeyHistory, type KeyHistoryOptions, keyHistory, type StoredRecord } from "../../index.js";
import { plural, printable } from "../../text.js";
import { dumpOptionsOf } from "../dump-output.js";
import { EXIT } from "../exit-codes.js";
import type { Terminal } from "../terminal.js";
import { nameOf } from "./words.js";

const OPENING = '{\n  "history": [';

export async function printKeyHistory(
  terminal: Terminal,
  path: string | string[],
  key: Uint8Array,
  given: KeyHistoryOptions,
) {
  const { out, style } = terminal;
  let file: string | undefined;
  let isAllDecoded = true;
  let currentJson: Uint8Array = Buffer.from("null");
  const onRecord = (record: StoredRecord, line: Uint8Array) => {
    if (given.json) out.text(file === undefined ? `${OPENING}\n    ` : ",\n    ");
    else if (record.file !== file) out.line(style.strong(`# ${printable(record.file)}`));
    const text = given.json ? line.subarray(0, -1) : line;
    out.text(text);
    file = record.file;
    isAllDecoded &&= (record.keyProblem ?? record.valueProblem) === undefined;
    if (record.marks.length === 0) currentJson = text;
  };
  const { partitions } = await keyHistory(path, key, { ...dumpOptionsOf(terminal), ...given, onRecord });
  const isAllRead = terminal.exitCode === EXIT.ok;
  if (partitions.length === 0 || !isAllDecoded) terminal.raiseExitCode(EXIT.found);
  if (!given.json) return printSummaries(terminal, partitions, isAllRead);
  out.text(partitions.length === 0 ? `${OPENING}]` : "\n  ]");
  // No order holds between partitions.
  if (partitions.length <= 1) {
    out.text(',\n  "record": ');
    out.text(currentJson);
  }
  out.line("\n}");
}

function printSummaries({ out, style }: Terminal, partitions: KeyHistory["partitions"], isAllRead: boolean): void {
  out.line(partitions.length === 0 ? style.bad(`No ${isAllRead ? "" : "readable "}record has this key.`) : "");
  for (const { directory, recordCount, current, isInDoubt } of partitions) {
    const name = style.strong(nameOf({ directory }));
    const state = !current
      ? "none of them is visible to a consumer"
      : `${current.value === null ? "it was deleted" : "its current value is"} at offset ${current.offset}`;
    out.line(`${name} has ${plural(recordCount, "record")} with this key; ${state}.`);
    if (isInDoubt) out.line(style.bad("That is in doubt: a later record's transaction marker may be lost."));
  }
  if (!isAllRead && partitions.length > 0)
    out.line(style.bad("The part that could not be read may contain a later one."));
}
