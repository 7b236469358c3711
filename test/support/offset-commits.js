/** Records of `__consumer_offsets`, spelled out in the classic encoding. */
function int(bytes, value) {
  const buffer = Buffer.alloc(8);
  buffer.writeBigInt64BE(BigInt(value));
  return buffer.subarray(8 - bytes);
}

const string = (text) => Buffer.concat([int(2, Buffer.byteLength(text)), Buffer.from(text)]);

/** A null `offset` makes a tombstone. `keyType` 0 is the oldest kind of commit. */
export function offsetCommit(group, topic, partition, offset, { keyType = 1, timestamp = 1000n } = {}) {
  const key = Buffer.concat([int(2, keyType), string(group), string(topic), int(4, partition)]);
  if (offset === null) return { key, value: null, timestamp };
  const head = keyType === 0 ? [int(2, 0), int(8, offset)] : [int(2, 3), int(8, offset), int(4, -1)];
  return { key, value: Buffer.concat([...head, string(""), int(8, timestamp)]), timestamp };
}
