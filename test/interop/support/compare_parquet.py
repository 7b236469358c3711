"""Reads a Parquet file with pyarrow, and prints where it differs from the JSON lines on standard input.

A line gives a row's columns, as `kseg dump --json` spells values. Where `value_raw` is set, it stands for `value`.
"""

import base64
import datetime
import decimal
import json
import re
import struct
import sys

import pyarrow as pa
import pyarrow.parquet as pq

DIGITS = {"ms": 3, "us": 6, "ns": 9}


def count_of(expected, kind):
    """In the column's unit. DuckDB's type for a time with a zone ends at microseconds."""
    if isinstance(expected, int):
        return expected * 10 ** (DIGITS[kind.unit] - 3)
    day, clock, fraction = re.fullmatch(r"(?:(.+)T)?([\d:]+)\.(\d+)Z?", expected).groups()
    moment = datetime.datetime.fromisoformat(f"{day or '1970-01-01'}T{clock}")
    seconds = (moment - datetime.datetime(1970, 1, 1)) // datetime.timedelta(seconds=1)
    return seconds * 10 ** DIGITS[kind.unit] + int(fraction.ljust(9, "0")[: DIGITS[kind.unit]])


def same(cell, expected):
    kind = cell.type
    if not cell.is_valid or expected is None:
        return not cell.is_valid and expected is None
    if pa.types.is_struct(kind):
        return set(expected) <= set(cell) and all(same(cell[name], expected.get(name)) for name in cell)
    if pa.types.is_map(kind):
        entries = {entry[0].as_py(): entry[1] for entry in cell.values}
        return entries.keys() == expected.keys() and all(same(entries[name], expected[name]) for name in entries)
    if pa.types.is_list(kind):
        return len(cell) == len(expected) and all(map(same, cell.values, expected))
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return cell.value == count_of(expected, kind)
    actual = cell.as_py()
    if pa.types.is_binary(kind):
        return actual == (expected.encode() if isinstance(expected, str) else base64.b64decode(expected["base64"]))
    if pa.types.is_date(kind):
        return actual.isoformat() == expected
    if pa.types.is_decimal(kind):
        return actual == decimal.Decimal(expected)
    if pa.types.is_floating(kind):
        form = "f" if pa.types.is_float32(kind) else "d"
        return struct.pack(form, actual) == struct.pack(form, float(expected))
    return actual == expected or (isinstance(actual, str) and holds_json(actual, expected))


def holds_json(text, expected):
    try:
        return json.loads(text) == expected
    except ValueError:
        return False


table = pq.read_table(sys.argv[1])
table.validate(full=True)
rows = [json.loads(line) for line in sys.stdin]
if len(rows) != table.num_rows:
    sys.exit(f"{table.num_rows} rows, not {len(rows)}")
for slot, row in enumerate(rows):
    row.pop("fault", None)
    raw = row.pop("value_raw", None)
    if "value_raw" in table.column_names and table["value_raw"][slot].is_valid:
        del row["value"]
        row["value_raw"] = raw
        print(f"row {slot} is raw")
    for name, expected in row.items():
        if not same(table[name][slot], expected):
            print(f"row {slot}: {name} is {table[name].slice(slot, 1)}, not {expected!r}")
