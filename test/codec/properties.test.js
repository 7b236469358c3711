import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeProperties, settingHiddenByMark } from "#src/codec/files/properties.js";
import { kseg } from "../support/cli.js";
import { copyFixture } from "../support/fixtures.js";

const decode = (text) => Object.fromEntries(decodeProperties(Buffer.from(text)));

for (const [name, text, expected] of [
  ["all three separators", "a=1\nb : 2\n\tc 3\nd\ne==5", { a: "1", b: "2", c: "3", d: "", e: "=5" }],
  ["comments, which never continue", "# x=1\\\na=1 # kept\n  ! y=2\n\n", { a: "1 # kept" }],
  ["every line end", "a=1\r\nb=2\rc=3\n", { a: "1", b: "2", c: "3" }],
  ["continued lines", "dirs=/a,\\\r\n    /b,\\\n#c\nnext=\\\\\nlast=x\\", { dirs: "/a,/b,#c", next: "\\", last: "x" }],
  ["a lone backslash, which continues nothing", "\\\n# a=1\n \\\r\n", {}],
  ["escapes", "a\\ b\\=c=C\\:\\\\k\\t\\u00e9\\q", { "a b=c": "C:\\k\téq" }],
  ["the later of two lines", "a=1\na=2", { a: "2" }],
  ["a byte order mark, which joins the first key", "\ufeffa=1\nb=2", { "ï»¿a": "1", b: "2" }],
  ["UTF-8, which is read as ISO 8859-1", "a=ä", { a: "Ã¤" }],
]) {
  test(`properties: ${name}`, () => assert.deepEqual(decode(text), expected));
}

test("UTF-16, as PowerShell writes it, is named", () => {
  for (const text of ["\ufeffa=1\r\n", "a=1\r\n"]) {
    for (const bytes of [Buffer.from(text, "utf16le"), Buffer.from(text, "utf16le").swap16()])
      assert.throws(() => decode(bytes), { problem: /UTF-16/ });
  }
});

test("a byte order mark hides a setting on the first line only", () => {
  const texts = ["\ufeffa.b=1", "\ufeff  a.b = 1", "\ufeff# a=1\nb=2", "\ufeff\na=1", "a=1", ""];
  assert.deepEqual(
    texts.map((text) => settingHiddenByMark(decodeProperties(Buffer.from(text)))),
    ["a.b", "a.b", undefined, undefined, undefined, undefined],
  );
});

test("a Windows path that reads as a broken escape names its line", () => {
  assert.throws(() => decode("a=1\nlog.dirs=C:\\users"), { problem: "line 2 has a \\u without four hex digits" });
});

test("retain does not obey a limit that a byte order mark hides from the broker, and says so", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const config = path.join(logs, "..", "marked.properties");
  const plan = async (text) => {
    fs.writeFileSync(config, `${text}\nnode.id=1\n`);
    const { stdout, stderr } = await kseg(["retain", logs, "--topic", "orders", "--broker-config", config, "--json"]);
    return stdout + stderr;
  };
  assert.match(await plan("log.retention.ms=12345"), /"12345"/);
  const marked = await plan("\ufefflog.retention.ms=12345");
  assert.doesNotMatch(marked, /"12345"/);
  assert.match(marked, /byte order mark, so the broker ignores its first setting, .*log\.retention\.ms/);
});
