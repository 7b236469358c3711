import fs from "node:fs";
import { surfaceFiles } from "./files.js";
import { libraryEntries } from "./library.js";

for (const [file, text] of surfaceFiles(libraryEntries())) fs.writeFileSync(file, text);
