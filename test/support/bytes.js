/** Bytes put together without kseg's encoders, and the formats that it has no encoder for. */
import { crc32, crc32c } from "@node-rs/crc32";
import { ByteBuilder } from "#src/base/bytes.js";
import { CODEC_NAMES } from "#src/codec/compression/codec.js";
import { CODECS } from "#src/codec/compression/codecs.js";

export const hex = (...parts) => Buffer.from(parts.join("").replaceAll(" ", ""), "hex");

/** Big-endian. */
export const int = (size, value) =>
  hex(
    BigInt.asUintN(8 * size, BigInt(value))
      .toString(16)
      .padStart(2 * size, "0"),
  );

export const littleEndian = (size, value) => int(size, value).reverse();

export function compress(codec, plain, magic = 2, level = undefined) {
  const output = new ByteBuilder();
  CODECS[codec].compress(plain, output, magic, level);
  return output.copy();
}

export const decompress = (codec, stored, { magic = 2, limitBytes = 2 ** 24 } = {}) =>
  Buffer.from(CODECS[codec].decompress(stored, new ByteBuilder(), magic, limitBytes));

const field = (value) =>
  value === null ? int(4, -1) : Buffer.concat([int(4, Buffer.byteLength(value)), Buffer.from(value)]);

/** A message of magic 0 or 1. */
export function message(magic, { offset, attributes = 0, timestamp = -1, key = null, value = null }) {
  const time = magic === 1 ? [int(8, timestamp)] : [];
  const body = Buffer.concat([int(1, magic), int(1, attributes), ...time, field(key), field(value)]);
  return Buffer.concat([int(8, offset), int(4, body.length + 4), int(4, crc32(body)), body]);
}

/** A compressed message. The offsets in `records` are absolute. */
export function wrapper(magic, codec, records, { appendTime } = {}) {
  const base = magic === 1 ? records[0].offset : 0;
  const inner = records.map((record) => message(magic, { ...record, offset: record.offset - base }));
  return message(magic, {
    offset: records.at(-1).offset,
    attributes: CODEC_NAMES.indexOf(codec) | (appendTime === undefined ? 0 : 8),
    timestamp: appendTime ?? Math.max(...records.map((record) => record.timestamp ?? -1)),
    value: compress(codec, Buffer.concat(inner), magic),
  });
}

/** A batch of magic 2 around any bytes at all, with a right length and CRC. */
export function batchAround(payload, { codec = "none", count = 1, baseOffset = 0 } = {}) {
  const attributes = int(2, CODEC_NAMES.indexOf(codec));
  const body = Buffer.concat([attributes, int(4, 0), int(8, 1000), int(8, 1000), int(14, -1), int(4, count), payload]);
  return Buffer.concat([int(8, baseOffset), int(4, body.length + 9), int(4, 0), int(1, 2), int(4, crc32c(body)), body]);
}

/** Gives every whole batch in a log the CRC of its contents, in place. */
export function resealLog(log) {
  for (let start = 0, end = 0; start + 26 <= log.length; start = end) {
    end = start + 12 + log.readInt32BE(start + 8);
    if (end < start + 26 || end > log.length) break;
    if (log[start + 16] === 2) log.writeUInt32BE(crc32c(log.subarray(start + 21, end)), start + 17);
    else log.writeUInt32BE(crc32(log.subarray(start + 16, end)), start + 12);
  }
  return log;
}
