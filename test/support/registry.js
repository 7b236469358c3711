// fixtures/registry, and small topics with schemas of a test's own. fixtures/README.md says what the fixture holds.
import fs from "node:fs";
import path from "node:path";
import { fixturePath } from "./fixtures.js";
import { scratchDirectory, writePartition } from "./logs.js";

export const REGISTRY_LOGS = fixturePath("registry", "logs");
export const SCHEMAS_BY_ID = fixturePath("registry", "by-id");

export const registryPartition = (topic) => path.join(REGISTRY_LOGS, `${topic}-0`);

/** One of the files that the fixture's producers were given. */
export const schemaSource = (name) => fixturePath("make", "registry", "schemas", name);

/** As `JSON.parse`, with an integer of more than fifteen digits as `{ digits }`. */
export const parseExactly = (text) =>
  JSON.parse(text.replace(/"(?:[^"\\]|\\.)*"|-?\d{16,}/g, (it) => (it[0] === '"' ? it : `{"digits":"${it}"}`)));

/** For each record: `{ offset, decodedKey, decodedValue, fault }`, from what was given to the serializer. */
export const produced = (topic) =>
  fs
    .readFileSync(fixturePath("registry", "expected", `${topic}.jsonl`), "utf8")
    .trimEnd()
    .split("\n")
    .map(parseExactly);

/** A payload after Confluent's framing. Each part is bytes, a list of them, or text. */
export const framed = (id, ...parts) =>
  Buffer.concat([[0, 0, 0, id >> 8, id & 255], ...parts].map((it) => Buffer.from(it)));

/** An Avro long. */
export function zigzag(value) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, (BigInt(value) << 1n) ^ (BigInt(value) >> 63n)); ; rest >>= 7n) {
    bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
    if (rest <= 127n) return bytes;
  }
}

/** Writes the files, whose contents are text or else become JSON, and a topic with these values or `{ key, value }`. */
export function topicWith(t, files, records) {
  const root = scratchDirectory(t);
  const schemas = path.join(root, "schemas");
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(schemas, name)), { recursive: true });
    const isText = typeof content === "string" || Buffer.isBuffer(content);
    fs.writeFileSync(path.join(schemas, name), isText ? content : JSON.stringify(content));
  }
  const batch = { records: records.map((it) => (Object.hasOwn(Object(it), "value") ? it : { value: it })) };
  return { root, schemas, partition: writePartition(path.join(root, "t-0"), [[batch]]) };
}
