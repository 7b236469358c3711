const ENCODED_SURROGATE = /\xed[\xa0-\xbf][\x80-\xbf]?/g;
const ENCODED_REPLACEMENT = "\xef\xbf\xbd";

/** Decodes UTF-8 as Java does: like Node, except that an encoded surrogate gives one U+FFFD and not one per byte. */
export function decodeJavaUtf8(bytes: Buffer, start = 0, end = bytes.length): string {
  const text = bytes.toString("utf8", start, end);
  if (!text.includes("\ufffd")) return text;
  const replaced = bytes.toString("latin1", start, end).replace(ENCODED_SURROGATE, ENCODED_REPLACEMENT);
  return Buffer.from(replaced, "latin1").toString("utf8");
}
