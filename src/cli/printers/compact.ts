import type { CompactDetails } from "../../index.js";
import { formatCount, plural } from "../../text.js";
import type { DetailsView } from "./rewrite.js";
import { change } from "./words.js";

const records = ({ recordsBefore, recordsAfter }: CompactDetails) =>
  change(formatCount(recordsBefore), formatCount(recordsAfter));

function describeRemoved({ removed }: CompactDetails): string {
  const reasons: [number, string][] = [
    [removed.superseded, `${formatCount(removed.superseded)} superseded`],
    [removed.tombstones, plural(removed.tombstones, "tombstone")],
    [removed.aborted, `${formatCount(removed.aborted)} aborted`],
    [removed.keyless, `${formatCount(removed.keyless)} with no key`],
    [removed.markers, plural(removed.markers, "expired transaction marker")],
  ];
  return reasons.flatMap(([count, text]) => (count > 0 ? [text] : [])).join(", ") || "nothing";
}

function describeBound({ bound, boundOffset, cleanedBelowOffset }: CompactDetails): string {
  const cause = {
    "log-end": "the whole log",
    "active-segment": "the active segment needs --include-active",
    "high-watermark": `the high watermark is ${boundOffset}`,
    "open-transaction": `a transaction is open from offset ${boundOffset}`,
    "min-compaction-lag": "later records are younger than min.compaction.lag.ms",
  }[bound];
  return `below offset ${cleanedBelowOffset}: ${cause}`;
}

export const compactView: DetailsView<CompactDetails> = {
  facts: (details, isPlan) => [
    ["Records", records(details)],
    [isPlan ? "To remove" : "Removed", describeRemoved(details)],
    ["Keys", `${formatCount(details.distinctKeys)}, with ${plural(details.keptTombstones, "tombstone")} kept`],
    ["Range", describeBound(details)],
  ],
  columns: { ">Records": records },
};
