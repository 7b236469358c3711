// Assembles each .wat file of src/ into dist/wasm/, as JSON, which `require` can load with no file API.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import loadWabt from "wabt";

const SOURCE = fileURLToPath(new URL("../src", import.meta.url));
const TARGET = fileURLToPath(new URL("../dist/wasm", import.meta.url));

const wabt = await loadWabt();
fs.mkdirSync(TARGET, { recursive: true });
for (const file of fs.readdirSync(SOURCE, { recursive: true }).filter((name) => name.endsWith(".wat"))) {
  const module = wabt.parseWat(file, fs.readFileSync(path.join(SOURCE, file), "utf8"));
  module.validate();
  const base64 = Buffer.from(module.toBinary({}).buffer).toString("base64");
  fs.writeFileSync(path.join(TARGET, `${path.basename(file, ".wat")}.json`), JSON.stringify(base64));
}
