// A JSON Schema with lists, maps and records inside each other, and seeded values for it. Any part may be null or empty.
import fs from "node:fs";
import path from "node:path";
import { writePartition } from "./logs.js";
import { seededRandom } from "./random.js";

const list = (items) => ({ type: "array", items });
const map = (values) => ({ type: "object", additionalProperties: values });
const record = (properties) => ({ type: "object", properties });
const [TEXT, NUMBER, FLAG] = ["string", "number", "boolean"].map((type) => ({ type }));

const SCHEMA = record({
  grid: list(list(NUMBER)),
  lines: list(record({ name: TEXT, flags: list(FLAG), notes: map(list(TEXT)) })),
  byName: map(record({ inner: record({ amount: NUMBER }), constructor: TEXT })),
  name: TEXT,
});

function valueFor(schema, random) {
  if (schema !== SCHEMA && random.chance(0.15)) return null;
  const some = (make) => Array.from({ length: random.below(4) }, (_, slot) => make(slot));
  if (schema.items) return some(() => valueFor(schema.items, random));
  if (schema.properties)
    return Object.fromEntries(Object.entries(schema.properties).map(([name, part]) => [name, valueFor(part, random)]));
  if (schema.additionalProperties)
    return Object.fromEntries(some((slot) => [`k${slot}`, valueFor(schema.additionalProperties, random)]));
  if (schema === TEXT) return random.pick(["", "é😀", `text ${random.below(1000)}`]);
  return schema === NUMBER ? random.below(1000) + 0.5 : random.chance(0.5);
}

/** Writes `nested-0` and its schema into a directory. */
export function writeNestedValues(directory, count) {
  const random = seededRandom(1);
  const values = Array.from({ length: count }, () => valueFor(SCHEMA, random));
  const valueSchema = path.join(directory, "nested.json");
  fs.writeFileSync(valueSchema, JSON.stringify(SCHEMA));
  const records = values.map((value) => ({ value: JSON.stringify(value), timestamp: 1000n }));
  return { values, valueSchema, partition: writePartition(path.join(directory, "nested-0"), [[{ records }]]) };
}
