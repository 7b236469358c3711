import assert from "node:assert/strict";
import { test } from "node:test";
import { Context, PACE_BYTES } from "#src/io/context.js";

test("progress is reported once a MiB, and never passes the total", async () => {
  const reports = [];
  const context = new Context({ onProgress: (progress) => reports.push(progress.doneBytes / PACE_BYTES) });
  context.startPhase("reading", 1.5 * PACE_BYTES);
  for (let step = 0; step < 4; step++) await context.pace(PACE_BYTES / 2);
  assert.deepEqual(reports, [0, 1, 1.5]);
});

test("many small files give the event loop a turn, so that a signal gets through", async () => {
  const controller = new AbortController();
  const context = new Context({ signal: controller.signal });
  setImmediate(() => controller.abort());
  const work = async () => {
    for (let file = 0; file < 100; file++) await context.pace(0);
  };
  await assert.rejects(work, { code: "interrupted" });
});

test("a throttle holds work back, and can still be interrupted", async () => {
  const controller = new AbortController();
  const context = new Context({ signal: controller.signal, throttleBytesPerSecond: 1 });
  setTimeout(() => controller.abort(), 1);
  await assert.rejects(context.pace(0, 3600), { code: "interrupted" });
});
