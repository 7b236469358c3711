/** What an operation decides. Planners only read; the executor carries the steps out and owns every sync. */

import type { UsedSetting } from "../../cluster/settings/settings.js";
import type { CheckpointKind } from "../../codec/files/names.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import type { Log } from "../../log/log.js";
import type { EmptyCheckpoint } from "../../log/log-directory.js";
import type { Segment } from "../../log/segment.js";
import type { MergeLimits, SegmentSpan } from "../../rules/merging.js";
import type { EditTally, SegmentEdit } from "./editors.js";
import type { SegmentWriter } from "./segment-writer.js";

export type Step =
  /** Writes the segment anew, batch by batch, in more than one piece only if the format's limits force that. */
  | {
      readonly kind: "replace";
      /** If it has `kept` ranges, those are copied and the edit plays no part. */
      readonly segment: Segment;
      readonly edit: SegmentEdit;
      /** For its transaction index. */
      readonly aborted: readonly AbortedTransaction[];
      /** Where a batch ends. Everything after it is removed without being read. */
      readonly size?: number;
      readonly onEdited?: (tally: EditTally) => void;
      readonly estimatedBytes: number;
    }
  /** Joins neighbours without changing a record. The groups depend on real sizes, so they are formed only then. */
  | {
      readonly kind: "merge";
      readonly formGroups: (now: MergeSituation) => (readonly Segment[])[];
      readonly estimatedBytes: number;
      /** Lets the replace steps before it join their results as they are written, which leaves less to merge. */
      readonly joining?: Joining;
    }
  /** Rebuilds the offset and time indexes from the log, and replaces the transaction index if `aborted` is given. */
  | {
      readonly kind: "reindex";
      readonly segment: Segment;
      readonly aborted?: readonly AbortedTransaction[];
      /** Which of the two to rebuild; by default both. */
      readonly parts?: readonly ("index" | "timeindex")[];
      /** Indexes the intact batches of a damaged log, whose offsets must be in order. */
      readonly skipsDamage?: boolean;
    }
  /** Shortens the log in place, which needs no free space. */
  | { readonly kind: "cut"; readonly segment: Segment; readonly size: number }
  /** Adds a segment at the log's end. `fill` appends its batches, and returns the entries for its transaction index. */
  | {
      readonly kind: "write";
      readonly baseOffset: number;
      readonly fill: (writer: SegmentWriter) => Promise<readonly AbortedTransaction[]>;
    }
  /** Starts an empty segment. */
  | { readonly kind: "roll"; readonly baseOffset: number }
  /** `isCovered` says that the segment before it reaches as far, so that it does not hold the log's end. Its snapshot stays. */
  | { readonly kind: "delete"; readonly segment: Segment; readonly isCovered?: boolean }
  /** Writes a file that is no part of a segment or, given no bytes, removes it. */
  | { readonly kind: "side-file"; readonly name: string; readonly bytes?: Uint8Array }
  /** Puts files from elsewhere in place as they are, by name. */
  | {
      readonly kind: "restore";
      readonly files: ReadonlyMap<string, FileSource>;
      readonly replaces: readonly number[];
      /** The indexes that come back name offsets beyond the present log end, so they must not come before their log. */
      readonly raisesEnd: boolean;
      /** Where the log ends before any step. */
      readonly presentEnd: number;
      /** A broker that finishes a swap may cut such a log, or remove the segment that it overlaps. */
      readonly mayBeDamaged: boolean;
      readonly estimatedBytes: number;
    }
  /** Sets or removes the partition's line in a checkpoint of its log directory, if it is in one. */
  | {
      readonly kind: "checkpoint";
      readonly checkpoint: CheckpointKind;
      readonly offset?: number;
      readonly whenEmpty?: EmptyCheckpoint;
      /** The cleaner's line moves up, which can wait to be written with those of other partitions. */
      readonly isCleanerAdvance?: boolean;
    };

/** The path of a file to copy, or what makes its bytes. */
export type FileSource = string | (() => Promise<Uint8Array>);

export type StepOf<Kind> = Extract<Step, { kind: Kind }>;

export interface Joining {
  /** Neighbours, oldest first, each with the size that it will have. Their replace steps drop and change batches, no more. */
  readonly members: readonly (SegmentSpan & { readonly segment: Segment; readonly estimatedBytes: number })[];
  readonly limits: MergeLimits;
}

export interface MergeSituation {
  /** Of segments that were joined as they were written: the span of the result for the first, and undefined for the others. */
  readonly joined?: ReadonlyMap<Segment, SegmentSpan | undefined>;
  readonly sizeOf: (segment: Segment, part: string) => number;
  readonly freeBytes: number;
  readonly keepsApart?: (baseOffset: number) => boolean;
}

export interface Footprint {
  readonly segments: number;
  /** Of the data in the `.log` files. */
  readonly bytes: number;
}

export interface Plan<Details> {
  /** In order. If a value and the tombstone that hides it are both removed, the value must be removed first. */
  readonly steps: readonly Step[];
  /** Where the log will end. The executor holds the steps to it. */
  readonly logEndOffset: number;
  readonly indexIntervalBytes: number;
  readonly estimatedAfter: Footprint;
  /** Set if it changes logs that are damaged or overlap, which `undo` has to know. */
  readonly changesDamage?: boolean;
  /** Set if the log is known to hold no transactional batch, which makes merging cheaper. */
  readonly hasNoTransactions?: boolean;
  /** Set if the replica will lack records that others may have. The engine sets it wherever the log end falls. */
  readonly lacksRecords?: boolean;

  /** For the report. */
  readonly details: Details;
  readonly settings: readonly UsedSetting[];
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
  /** For what is known only once the steps are done: details that replace the plan's, and warnings to put first. */
  readonly conclude?: () => { readonly details: object; readonly warnings: readonly string[] };
}

/** The most that the steps need at any one time beyond what the partition takes now. */
export function peakExtraBytes(steps: readonly Step[], { freesSpace }: { freesSpace: boolean }): number {
  let extra = 0;
  let peak = 0;
  for (const step of steps) {
    const written = "estimatedBytes" in step ? step.estimatedBytes : 0;
    peak = Math.max(peak, extra + written);
    if (step.kind !== "merge") extra += written;
    if (freesSpace && (step.kind === "replace" || step.kind === "delete")) extra -= step.segment.info.size;
  }
  return Math.ceil(peak);
}

/** The segments that the steps rewrite, index or delete. */
export const affectedSegments = (steps: readonly Step[]): Segment[] =>
  steps.flatMap((step) =>
    step.kind === "replace" || step.kind === "reindex" || step.kind === "delete" ? [step.segment] : [],
  );

export const footprintOf = (log: Log): Footprint => ({ segments: log.segments.length, bytes: log.bytes() });

/** A broker that stopped within a minute of deleting a segment leaves its files to the next start. */
export const removeDeletedFiles = ({ leftovers }: Log): Step[] =>
  leftovers.deleted.map((name) => ({ kind: "side-file", name }));
