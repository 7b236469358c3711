import assert from "node:assert/strict";
import { test } from "node:test";
import { PLAIN } from "#src/cli/style.js";
import { renderTable } from "#src/cli/table.js";

test("columns line up by the room that cells take on a terminal, in short output and in very long", () => {
  const rows = [
    ["注文", "1", "x"],
    ["\x1b[31mred\x1b[39m", "200"],
    ["e\u0301", "30", "y"],
  ];
  const expected = ["Topic    N  Z", "注文     1  x", "\x1b[31mred\x1b[39m    200", "e\u0301       30  y"];
  for (const rowsInAll of [rows.length, 100_000])
    assert.deepEqual(renderTable(PLAIN, ["Topic", ">N", "Z"], rows, rowsInAll).split("\n"), expected);
});
