import { KsegError, MalformedError } from "../base/errors.js";
import { NONE } from "../codec/batch/layout.js";
import type { BatchView } from "../codec/batch/view.js";
import type { Context } from "../io/context.js";
import type { Damage } from "./damage.js";
import { isUnwrittenTail, STOP } from "./damage.js";
import { scanSegment } from "./reader/segment-reader.js";
import { findSegment, type Segment } from "./segment.js";

/** Reads ahead in a log for transaction markers, as far as none can have been lost. */
export class MarkerScan {
  /** Why reading stopped short of the log's end. A marker may be lost there, so no later one decides what was open. */
  obstacle: KsegError | undefined;
  private slot: number;

  /** It starts at the byte `position` of the segment that holds `offset`. */
  constructor(
    private readonly context: Context,
    private readonly segments: readonly Segment[],
    offset: number,
    private position: number,
  ) {
    this.slot = findSegment(segments, offset);
  }

  get isAtEnd(): boolean {
    return this.obstacle !== undefined || this.slot >= this.segments.length;
  }

  /** Told by place, since a damaged offset can be anything. */
  hasPassed({ baseOffset }: Segment, batch: BatchView): boolean {
    const reached = this.segments[this.slot]?.baseOffset ?? Number.POSITIVE_INFINITY;
    return baseOffset < reached || (baseOffset === reached && batch.position < this.position);
  }

  /** Visits batches to the end of the present segment, or until `visit` returns true. */
  async readOn(visit: (batch: BatchView, bytesPassed: number) => boolean): Promise<void> {
    const segment = this.segments[this.slot];
    const from = this.position;
    let isPaused = false;
    const visitBatch = (batch: BatchView) => {
      isPaused = visit(batch, batch.position - from);
      return isPaused ? STOP : undefined;
    };
    const onDamage = (damage: Damage, batch: BatchView) => {
      if (damage.kind === "bad-crc" && !mayBeMarker(batch)) return visitBatch(batch);
      if (isUnwrittenTail(segment, damage)) return STOP;
      throw new MalformedError(damage.problem, { file: segment.path, position: damage.position });
    };
    try {
      this.position = await scanSegment(this.context, segment, visitBatch, { from, onDamage });
    } catch (error) {
      if (!(error instanceof KsegError) || error.file === undefined) throw error;
      this.obstacle = error;
      this.position = error.position ?? from;
      return;
    }
    if (isPaused) return;
    this.slot++;
    this.position = 0;
  }
}

/** The control bit may be the very one that is damaged, so the rest of a marker's shape counts too. */
const mayBeMarker = (batch: BatchView): boolean =>
  batch.isControl || (batch.recordCount === 1 && batch.producerId !== NONE && batch.baseSequence === NONE);
