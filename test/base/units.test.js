import assert from "node:assert/strict";
import { test } from "node:test";
import { parseDuration, parseSize } from "kseg/text";
import { parseBytes, parseInteger, parseTime, parseWholeNumber } from "#src/cli/values.js";

const NOON = 1_714_564_800_000n;

for (const [parse, accepted, rejected] of [
  [
    parseSize,
    { 0: 0, 1073741824: 2 ** 30, "512MiB": 2 ** 29, "20GB": 2e10, " 1.5 kib ": 1536, "2g": 2 ** 31, "7B": 7 },
    ["", "GB", "-1", "1.5", "1,000", "1e3", "5 gigs", "0x10", "9".repeat(400)],
  ],
  [
    parseDuration,
    { 604800000: 604_800_000, "5ms": 5, "90s": 90_000, "30m": 1_800_000, "16H": 57_600_000, "0.5d": 43_200_000 },
    ["", "6M", "1y", "-1", "1h30m", "0.5ms", "9".repeat(400)],
  ],
  [
    parseTime,
    {
      0: 0n,
      "9223372036854775807": 2n ** 63n - 1n,
      "2024-05-01": NOON - 43_200_000n,
      "2024-05-01T12:00": NOON,
      "2024-05-01 12:00:00,250": NOON + 250n,
      "2024-05-01t12:00:00z": NOON,
      "2024-05-01T14:00:00+02:00": NOON,
      "2024-05-01T06:30-0530": NOON,
      "2024-05-01T13:00+01": NOON,
    },
    [
      "",
      "now",
      "-1",
      "9223372036854775808",
      "2024-02-30",
      "2024-13-01",
      "01/05/2024",
      "2024-05-01T25:00",
      "1969-12-31",
    ],
  ],
  [parseWholeNumber, { 0: 0, "007": 7, 9007199254740991: 2 ** 53 - 1 }, ["", "-1", "1.0", "1e3", "9007199254740992"]],
  [parseInteger, { "-7": -7, 22: 22 }, ["", "-", "1.5", "-9007199254740992"]],
  [
    parseBytes,
    {
      "": Buffer.alloc(0),
      é: Buffer.from([0xc3, 0xa9]),
      "hex:00fF": Buffer.from([0, 255]),
      "base64:AP8=": Buffer.from([0, 255]),
      "base64:_w": Buffer.from([255]),
    },
    ["hex:0", "hex:zz", "base64:A", "base64:A P8="],
  ],
]) {
  test(`${parse.name} reads what people type and guesses nothing`, () => {
    for (const [text, value] of Object.entries(accepted)) assert.deepEqual(parse(text), value, text);
    for (const text of rejected) assert.throws(() => parse(text), { kind: "usage", remedy: /^write it like/ }, text);
  });
}
