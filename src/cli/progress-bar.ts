import type { Progress } from "../index.js";
import { formatBytes, formatCount, formatDuration, printable } from "../text.js";
import type { Sink } from "./output.js";

// Work that ends sooner shows no bar at all.
const FIRST_DRAW_MS = 500;
const REDRAW_MS = 125;
const LONG_PHASE_MS = 1000;
const BAR_WIDTH = 12;
const CLEAR_LINE = "\r\x1b[K";

/** One line on a terminal, drawn over itself. */
export class ProgressBar {
  private last: Progress | undefined;
  /** The present pass over all partitions. */
  private round = { phase: "", startMs: 0 };
  private phaseStartMs = 0;
  private nextDrawMs: number;
  private isShown = false;

  constructor(
    private readonly sink: Sink,
    private readonly clock: () => number = () => performance.now(),
  ) {
    this.nextDrawMs = clock() + FIRST_DRAW_MS;
  }

  /** Of many partitions it shows the count, except while a single one takes long. */
  update(progress: Progress): void {
    const { phase, doneBytes, totalBytes, partitions } = progress;
    const { last } = this;
    const nowMs = this.clock();
    if (phase !== last?.phase || doneBytes < last.doneBytes) this.phaseStartMs = nowMs;
    if (partitions?.done === 0 && partitions !== last?.partitions) this.round = { phase, startMs: nowMs };
    this.last = progress;
    if (nowMs < this.nextDrawMs) return;

    const phaseMs = nowMs - this.phaseStartMs;
    if (doneBytes > 0 && (!partitions?.done || phaseMs >= LONG_PHASE_MS)) {
      const place = partitions ? `(${partitions.done + 1}/${partitions.total}) ` : "";
      this.draw(place, phase, doneBytes, totalBytes, phaseMs, formatBytes);
    } else if (partitions?.done) {
      const { done, total } = partitions;
      const label = `${this.round.phase} ${formatCount(done)} of ${formatCount(total)} partitions`;
      this.draw("", label, done, total, nowMs - this.round.startMs, (rate) => rate.toFixed(rate < 10 ? 1 : 0));
    }
  }

  private draw(
    place: string,
    label: string,
    done: number,
    total: number,
    elapsedMs: number,
    formatRate: (perSecond: number) => string,
  ): void {
    this.nextDrawMs = this.clock() + REDRAW_MS;
    const perSecond = (1000 * done) / Math.max(elapsedMs, 1);
    const left = formatDuration(1000 * Math.ceil((total - done) / perSecond));
    const bar = "#".repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, "-");
    // What a phase does after its last byte, such as reading back, has no known length.
    const estimate = done < total ? ` ${formatRate(perSecond)}/s, ${left} left` : ", finishing";
    const figures = ` [${bar}] ${Math.floor((100 * done) / total)}%${estimate}`;
    // A line that wraps could not be drawn over.
    const width = (this.sink.columns || 80) - 1;
    const room = Math.max(width - place.length - figures.length, 1);
    this.sink.write(Buffer.from(CLEAR_LINE + (place + printable(label).slice(-room) + figures).slice(0, width)));
    this.isShown = true;
  }

  /** Before anything else is written to the screen. */
  clear(): void {
    if (this.isShown) this.sink.write(Buffer.from(CLEAR_LINE));
    this.isShown = false;
  }
}
