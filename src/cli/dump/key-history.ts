/** `lookup --key`. A busy key has millions of records, so its history streams as a dump does, even as one JSON document. */

import { ByteBuilder } from "../../base/bytes.js";
import { plural } from "../../base/human.js";
import { printable } from "../../base/shell.js";
import type { PartitionSelection } from "../../cluster/locate.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { firstUndecidedOffset } from "../../inspect/query/query.js";
import { locateLog, type QuerySource } from "../../inspect/query/source.js";
import { labelOf } from "../../log/location.js";
import { EXIT } from "../exit-codes.js";
import type { Terminal } from "../terminal.js";
import { Dump } from "./dump.js";
import type { RecordPrinter } from "./printer.js";
import type { Place, PrintSettings } from "./settings.js";

const OPENING = '{\n  "history": [';

interface Summary {
  count: number;
  /** The last record with no mark against it. */
  current?: { readonly offset: number; readonly isTombstone: boolean };
}

export class KeyHistory extends Dump {
  /** By the label of each partition that has the key. */
  private readonly summaries = new Map<string, Summary>();
  private readonly currentJson = new ByteBuilder();

  constructor(terminal: Terminal, key: Uint8Array, selection: PartitionSelection, settings: PrintSettings) {
    super(terminal, { selection, settings, query: { keys: [key] }, showsRecords: true, showsAllFiles: false });
  }

  async print(path: string): Promise<void> {
    const { terminal } = this;
    await this.target(locateLog(this.context, path));
    const isAllRead = terminal.exitCode === EXIT.ok;
    if (this.summaries.size === 0) terminal.raiseExitCode(EXIT.found);
    if (this.request.settings.json) this.endDocument();
    else this.printSummaries(isAllRead);
  }

  /** `dump --latest` stops at an open transaction, and would seem to contradict a current value behind it. */
  protected override async log(source: QuerySource, isInLogDirectory: boolean): Promise<void> {
    await super.log(source, isInLogDirectory);
    const label = labelOf(source.partition);
    const current = this.summaries.get(label)?.current;
    if (!current) return;
    const undecided = await firstUndecidedOffset(this.context, source.partition);
    if (undecided > current.offset) return;
    this.terminal.remark(
      `${label}: read_committed consumers get offset ${current.offset} only once the transaction open from ${undecided} ends`,
    );
  }

  protected override showRecord(
    printer: RecordPrinter,
    place: Place,
    batch: BatchView,
    record: RecordCursor,
    marks: number,
  ): void {
    const { out } = this.terminal;
    const { json } = this.request.settings;
    if (json) out.text(this.summaries.size === 0 ? `${OPENING}\n    ` : ",\n    ");
    const start = out.length;
    printer.record(batch, record, marks);
    if (json) out.length--;
    const summary = this.summaries.get(place.label) ?? { count: 0 };
    this.summaries.set(place.label, summary);
    summary.count++;
    if (marks !== 0) return;
    summary.current = { offset: record.offset, isTombstone: record.valueLength < 0 };
    if (json) this.currentJson.clear().append(out.bytes, start, out.length);
  }

  private endDocument(): void {
    const { out } = this.terminal;
    out.text(this.summaries.size === 0 ? `${OPENING}]` : "\n  ]");
    // No order holds between partitions.
    if (this.summaries.size <= 1) {
      out.text(`,\n  "record": ${this.currentJson.length === 0 ? "null" : ""}`);
      out.append(this.currentJson.borrow());
    }
    out.line("\n}");
  }

  private printSummaries(isAllRead: boolean): void {
    const { out, style } = this.terminal;
    out.line(this.summaries.size === 0 ? style.bad(`No ${isAllRead ? "" : "readable "}record has this key.`) : "");
    for (const [label, { count, current }] of this.summaries) {
      const state = !current
        ? "none of them counts for a consumer"
        : `${current.isTombstone ? "it was deleted" : "its current value is"} at offset ${current.offset}`;
      out.line(`${style.strong(printable(label))} has ${plural(count, "record")} with this key; ${state}.`);
    }
    if (!isAllRead && this.summaries.size > 0) out.line(style.bad("What could not be read may hold a later one."));
  }
}
