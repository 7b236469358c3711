import type { EraseDetails } from "../../index.js";
import { formatCount, plural } from "../../text.js";
import type { DetailsView } from "./rewrite.js";

const RUNS_SHOWN = 8;

type Runs = EraseDetails["offsets"];

export const describeRun = ({ firstOffset, lastOffset }: Runs[number]): string =>
  firstOffset === lastOffset ? String(firstOffset) : `${firstOffset}-${lastOffset}`;

export function describeRecords(count: number, offsets: Runs): string {
  if (count === 0) return "nothing";
  const runs = offsets.slice(0, RUNS_SHOWN).map(describeRun);
  const more = offsets.length > RUNS_SHOWN ? ", ..." : "";
  return `${plural(count, "record")}, at ${count === 1 ? "offset" : "offsets"} ${runs.join(", ")}${more}`;
}

export const eraseView: DetailsView<EraseDetails> = {
  facts(details, isPlan) {
    const facts: [string, string][] = [
      [isPlan ? "To erase" : "Erased", describeRecords(details.records, details.offsets)],
    ];
    if (details.undecodableRecords > 0)
      facts.push(["Not searched", describeRecords(details.undecodableRecords, details.undecodableOffsets)]);
    if (details.backupOf !== undefined) facts.push(["Backup of", details.backupOf]);
    if (details.leftoversRemoved > 0) facts.push(["Leftovers", plural(details.leftoversRemoved, ".deleted file")]);
    return facts;
  },
  columns: { ">Erased": ({ records }) => formatCount(records), "": ({ backupOf }) => (backupOf ? "backup" : "") },
};
