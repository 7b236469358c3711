import { formatBytes, formatDuration } from "../base/human.js";
import { printable } from "../base/shell.js";
import type { Progress } from "../storage/context.js";
import type { Sink } from "./output.js";

// Work that ends sooner shows no bar at all.
const FIRST_DRAW_MS = 500;
const REDRAW_MS = 125;
const BAR_WIDTH = 16;
const CLEAR_LINE = "\r\x1b[K";

/** One line on a terminal, drawn over itself. */
export class ProgressBar {
  private phase = "";
  private phaseStartMs = 0;
  private nextDrawMs: number;
  private isShown = false;

  constructor(
    private readonly sink: Sink,
    private readonly clock: () => number = () => performance.now(),
  ) {
    this.nextDrawMs = clock() + FIRST_DRAW_MS;
  }

  update({ phase, doneBytes, totalBytes }: Progress): void {
    const nowMs = this.clock();
    if (phase !== this.phase) [this.phase, this.phaseStartMs] = [phase, nowMs];
    if (nowMs < this.nextDrawMs || doneBytes === 0) return;
    this.nextDrawMs = nowMs + REDRAW_MS;
    const share = doneBytes / totalBytes;
    const bytesPerMs = doneBytes / Math.max(nowMs - this.phaseStartMs, 1);
    const left = formatDuration(1000 * Math.ceil((totalBytes - doneBytes) / bytesPerMs / 1000));
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
    const figures = ` [${bar}] ${Math.floor(100 * share)}% ${formatBytes(1000 * bytesPerMs)}/s, ${left} left`;
    // A line that wraps could not be drawn over.
    const width = (this.sink.columns ?? 80) - 1;
    const room = Math.max(width - figures.length, 1);
    this.sink.write(Buffer.from(CLEAR_LINE + (printable(phase).slice(-room) + figures).slice(0, width)));
    this.isShown = true;
  }

  /** Before anything else is written to the screen. */
  clear(): void {
    if (this.isShown) this.sink.write(Buffer.from(CLEAR_LINE));
    this.isShown = false;
  }
}
