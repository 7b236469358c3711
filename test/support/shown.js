import { isUtf8 } from "node:buffer";

const shown = (bytes) => bytes && (isUtf8(bytes) ? bytes.toString() : { base64: bytes.toString("base64") });

/** A decoded record in the shape that Kafka's side of a test gives, less its topic and partition. */
export function shownRecord({ timestamp, key, value, headers, ...rest }) {
  const shownHeaders = headers.map((header) => ({ key: header.key, value: shown(header.value) }));
  return { ...rest, timestamp: Number(timestamp), key: shown(key), value: shown(value), headers: shownHeaders };
}
