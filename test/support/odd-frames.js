/** Batches of one record in framing that no Java producer writes, and whether Kafka reads each. The interop tests ask it. */
import { gzipSync } from "node:zlib";
import { crc32 } from "@node-rs/crc32";
import { xxh32 } from "@node-rs/xxhash";
import { encodeBatch } from "kseg/codec";
import { batchAround, compress, hex, littleEndian } from "./bytes.js";

const RECORD = hex("0e 00 00 00 01 0276 00");
const GZIP = gzipSync(RECORD);
const JUNK = Buffer.alloc(30, 0x55);
const NAMED_HEADER = hex("1f8b081e 00000000 0003", "0200 7878", "6100", "6200");

function lz4(contentChecksum) {
  const header = Buffer.concat([hex("04224d18 6440"), littleEndian(1, xxh32(hex("6440")) >> 8)]);
  return [header, compress("lz4", RECORD).subarray(7), hex(contentChecksum)];
}

/** A frame of one stored block. It declares its size, if one is given. */
function zstd(windowDescriptor, size) {
  const long = () => encodeBatch({ baseOffset: 0, records: [{ value: Buffer.alloc(size - 11) }] }).subarray(61);
  const content = size === undefined ? RECORD : long();
  const declared = size === undefined ? [] : [littleEndian(4, content.length)];
  const header = hex("28b52ffd", size === undefined ? "00" : "80", windowDescriptor);
  return [header, ...declared, littleEndian(3, (content.length << 3) | 1), content];
}

const frames = (isRead, cases) =>
  Object.entries(cases).map(([name, parts]) => {
    const log = batchAround(Buffer.concat(parts), { codec: name.split(" ")[0] });
    return [name, { log, isRead }];
  });

export const ODD_FRAMES = Object.fromEntries([
  ...frames(true, {
    "gzip with one more byte": [GZIP, hex("ff")],
    "gzip with junk after it": [GZIP, JUNK],
    "gzip with half a signature after it": [GZIP, hex("1f8b"), JUNK],
    "gzip with an unfinished header after it": [GZIP, hex("1f8b0808"), JUNK],
    "gzip with every optional field": [NAMED_HEADER, littleEndian(2, crc32(NAMED_HEADER)), GZIP.subarray(10)],
    "gzip with a reserved flag": [hex("1f8b0820"), GZIP.subarray(4)],
    "lz4 with a wrong content checksum": lz4("00000000"),
    "zstd with a window of 128 MiB": zstd("88"),
    "zstd with a window of 1 GiB and a declared size of 16 KiB": zstd("a0", 16_384),
  }),
  ...frames(false, {
    "gzip with a broken second member": [GZIP, GZIP.subarray(0, 10), Buffer.alloc(30, 0xff)],
    "gzip with a wrong header checksum": [NAMED_HEADER, hex("0000"), GZIP.subarray(10)],
    "gzip with a wrong size": [GZIP.subarray(0, -1), hex("01")],
    "gzip cut in its trailer": [GZIP.subarray(0, -1)],
    "lz4 cut in its content checksum": lz4("000000"),
    "lz4 cut before its content checksum": lz4(""),
    "zstd with a window of 144 MiB": zstd("89"),
    "zstd with a window of 1 GiB": zstd("a0"),
    "zstd with a window of 1 GiB in its second frame": [compress("zstd", hex()), ...zstd("a0")],
    "zstd with a window of 1 GiB and a declared size above 16 KiB": zstd("a0", 16_385),
  }),
]);
