/** Records spelled out byte by byte. */

export const hex = (...parts) => Buffer.from(parts.join("").replaceAll(" ", ""), "hex");
export const ascii = (text) => Buffer.from(text).toString("hex");
/** A string of the flexible encoding, under 127 bytes. */
export const compact = (text) => (Buffer.byteLength(text) + 1).toString(16).padStart(2, "0") + ascii(text);

export const UUID = "000102030405060708090a0b0cfbffbf";
export const UUID_TEXT = "AAECAwQFBgcICQoLDPv_vw";

export const OFFSET_KEY = hex("0001", "0001", ascii("g"), "0002", ascii("to"), "00000007");
export const OFFSET_VALUE_V3 = hex("0003", "7fffffffffffffff", "00000005", "0001", ascii("m"), "0000018bcfe56800");
export const OFFSET_VALUE_V4 = hex("0004", "000000000000002a", "ffffffff", "01", "0000000000000001", "01 00 10", UUID);

export const GROUP_KEY = hex("0002", "0001", ascii("g"));
export const groupValue = (protocolType) =>
  hex(
    "0004",
    compact(protocolType),
    "00000001",
    "00",
    "00",
    "0000000000000009",
    "02",
    compact("m"),
    "00",
    compact("c"),
    compact("h"),
    "00000002",
    "00000003",
    "0e",
    "0000",
    "00000001",
    "0001",
    ascii("t"),
    "ffffffff", // a subscription of version 0
    "04",
    "0000ff", // an assignment that is cut short
    "00",
    "00",
  );

export const TRANSACTION_KEY = hex("0000", "0002", ascii("tx"));
export const TRANSACTION_VALUE = hex(
  "0001",
  "00000000000003e8",
  "0002",
  "0000ea60",
  "04",
  "00",
  "0000000000000002",
  "0000000000000001",
  "02",
  "02 02 0002",
  "03 02 0007", // tags 2 and 3
);

export const SHARE_KEY = hex("0001", "0001", ascii("s"), UUID, "00000000");
export const SHARE_VALUE = hex(
  "0000",
  "00000001",
  "00000002",
  "0000000000000003",
  "02",
  "0000000000000003 0000000000000004 02 0001 00",
  "00",
);

export const TOPIC = hex("01 02 00", compact("orders"), UUID, "00");
export const partitionChange = (...tags) => hex("01 05 00", "00000003", UUID, ...tags);
export const config = (name, value, tags = "00") =>
  hex("01 04 00", "04", compact("1"), compact(name), value === null ? "00" : compact(value), tags);
export const SCRAM = hex("01 0b 00", compact("ann"), "01", "02aa", "02bb", "02cc", "00001000", "00");
export const quota = (double) =>
  hex("01 0e 00", "02", compact("user"), "00", "00", compact("rate"), double, "00", "00");

export const REMOTE_SEGMENT = hex(
  "01 00 00",
  compact("t"),
  UUID,
  "00000002",
  "00",
  UUID,
  "00",
  "0000000000000000",
  "0000000000000009",
  "00000001",
  "0000000000000005",
  "0000000000000006",
  "03",
  "0000000a 0000000000000004 00",
  "00000002 0000000000000000 00", // epochs 10 and 2
  "00000400",
  "03abcd",
  "01",
  "01 00 01 01",
);

export const LEADER_CHANGE = hex("0000", "00000001", "02 00000001 00", "01", "00");
