// The files that are made from the build. `npm run surface` writes them, and a test compares them.
import fs from "node:fs";
import { EXIT } from "#src/cli/exit-codes.js";
import { CATALOGUE } from "#src/inspect/verify/catalogue.js";
import { commandEntries, commandReference } from "./commands.js";
import { code, table } from "./markdown.js";

const inRoot = (name) => new URL(`../../${name}`, import.meta.url);
const MARKER = "<!-- `npm run surface` writes the rest of this page. -->";

function listing(library) {
  const sections = {
    "Library: exports": library.filter(({ isExported }) => isExported).map(({ text }) => text),
    "Library: exports of kseg/codec. Those given by name alone are the same as above": library
      .filter(({ isInCodec }) => isInCodec)
      .map(({ name, text, isExported }) => (isExported ? name : text)),
    "Library: exports of kseg/text": library
      .filter(({ isInText }) => isInText)
      .map(({ name, text, isExported }) => (isExported ? name : text)),
    "Library: types that exports mention. Their shapes are permanent, and their names are not": library
      .filter(({ isExported, isInCodec, isInText }) => !isExported && !isInCodec && !isInText)
      .map(({ text }) => text),
    Commands: commandEntries(),
    "Exit codes": Object.entries(EXIT).map(([name, code]) => `${code} ${name}`),
    "Findings, as code or code/situation": Object.entries(CATALOGUE)
      .map(([kind, { severity }]) => `${kind} ${severity}`)
      .sort(),
  };
  return [
    "What users can rely on. `npm run surface` writes this file: once released, a line may be added but not taken back.",
    ...Object.entries(sections).map(([title, entries]) => `# ${title}\n\n${entries.join("\n")}`),
  ].join("\n\n");
}

/** One row for each code, with the severities of all its situations. */
function findingReference() {
  const rows = new Map();
  for (const [kind, { severity, title }] of Object.entries(CATALOGUE)) {
    const [name] = kind.split("/");
    if (!rows.has(name)) rows.set(name, { title, severities: new Set() });
    rows.get(name).severities.add(severity);
  }
  return table(
    ["Code", "Severity", "Problem"],
    Array.from(rows, ([name, { title, severities }]) => [code(name), [...severities].join("/"), title]),
  );
}

function pageEndingWith(name, reference) {
  const [prose] = fs.readFileSync(inRoot(name), "utf8").split(MARKER);
  return [inRoot(name), `${prose}${MARKER}\n\n${reference}\n`];
}

/** Each file's URL and what it should hold, given `libraryEntries()`. */
export const surfaceFiles = (library) => [
  [inRoot("surface.txt"), `${listing(library)}\n`],
  pageEndingWith("docs/reference/commands.md", commandReference()),
  pageEndingWith("docs/reference/verify.md", findingReference()),
];
