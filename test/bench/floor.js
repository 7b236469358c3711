// What the machine needs at the least, on one core: `floor.js read|copy|decode|transcode FILE...`.
import fs from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const [job, ...files] = process.argv.slice(2);
const chunk = Buffer.allocUnsafeSlow(2 ** 20 + 112).subarray(112);

function readChunks(file, take) {
  const descriptor = fs.openSync(file);
  for (let size = 1; size > 0; take?.(size)) size = fs.readSync(descriptor, chunk);
  fs.closeSync(descriptor);
}

function copy(file) {
  const target = fs.openSync(`${file}.copy`, "w");
  readChunks(file, (size) => fs.writeSync(target, chunk, 0, size));
  fs.fsyncSync(target);
  fs.closeSync(target);
}

/** The benchmarks' lz4 batches have one block each, after the batch's header and the frame's. */
function decode(file, take) {
  const { uncompressSync } = require("lz4-napi");
  const descriptor = fs.openSync(file);
  for (let position = 0, size; (size = fs.readSync(descriptor, chunk, 0, chunk.length, position)) > 0; ) {
    let at = 0;
    for (let end; at + 12 <= size && (end = at + 12 + chunk.readInt32BE(at + 8)) <= size; at = end) {
      const block = chunk.subarray(at + 61 + 7, end - 4);
      block.writeUInt32LE(2 ** 16);
      const plain = uncompressSync(block);
      take?.(plain);
    }
    position += at;
  }
}

function transcode(file) {
  const compressor = new (require("zstd-napi/binding").CCtx)();
  const output = Buffer.allocUnsafeSlow(2 ** 17);
  decode(file, (plain) => compressor.compress(output, plain, 3));
}

for (const file of files) ({ read: readChunks, copy, decode, transcode })[job](file);
