import { type KsegError, refusal } from "../../base/errors.js";
import { plural } from "../../base/human.js";

/** The records of one batch that do not decode, which are reported as one problem. */
export class UndecodableRecords {
  private count = 0;
  private first = { offset: 0, reason: "", isLeftOut: false };
  private lastOffset = 0;

  /** `isLeftOut`: a filter could not tell whether it matches. */
  add(offset: number, reason: string, isLeftOut: boolean): void {
    if (this.count++ === 0) this.first = { offset, reason, isLeftOut };
    this.lastOffset = offset;
  }

  clear(): void {
    this.count = 0;
  }

  problemAt(file: string, position: number): KsegError | undefined {
    const { count, first, lastOffset } = this;
    if (count === 0) return undefined;
    const others = count > 1 ? ` (and ${plural(count - 1, "more record")} up to offset ${lastOffset})` : "";
    return refusal({
      code: "undecodable",
      file,
      position,
      problem: `offset ${first.offset}${others} ${first.isLeftOut ? "could not be searched" : "does not decode"}: ${first.reason}`,
      remedy: `check ${first.isLeftOut ? "the condition, and " : ""}that \`schemas\` or \`valueSchema\` gives its schema`,
    });
  }
}
