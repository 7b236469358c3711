// As much of Markdown as the checks of the manual need.

const FENCED = /^(?:<!-- (.*) -->\n+)? *```(\w*)\n([\s\S]*?)^ *```$/gm;

export const proseOf = (text) => text.replace(FENCED, "");

/** `{ heading, blocks }` for each `##` section. A block is `{ language, body, mark }`, where `mark` is a comment just above it. */
export function sectionsOf(text) {
  const sections = [{ heading: "the top", blocks: [] }];
  for (const [, mark, language, body, heading] of text.matchAll(new RegExp(`${FENCED.source}|^## (.*)`, "gm"))) {
    if (heading) sections.push({ heading, blocks: [] });
    else sections.at(-1).blocks.push({ language, body, mark });
  }
  return sections;
}

/** `{ line, shown }` for each kseg command of a block. After `$ kseg`, `shown` has the lines up to the next `$`. */
export function commandsOf({ body }) {
  const commands = [];
  let shown = [];
  for (const line of body.replaceAll("\\\n", " ").split("\n")) {
    const [, prompt, command] = /^(\$ |\s*)(kseg .*)/.exec(line) ?? [];
    if (line.startsWith("$ ")) shown = [];
    else if (line.trim()) shown.push(line);
    if (prompt === "$ ") commands.push({ line: command, shown });
    else if (command && !/^\$ /m.test(body)) commands.push({ line: command, shown: [] });
  }
  return commands;
}

export const codeSpansOf = (text) => Array.from(proseOf(text).matchAll(/`([^`]+)`/g), ([, code]) => code);

export const linksOf = (text) => Array.from(proseOf(text).matchAll(/\]\(([^)\s]+)\)/g), ([, target]) => target);

/** As GitHub makes them. */
export const anchorsOf = (text) =>
  Array.from(proseOf(text).matchAll(/^#+ (.*)$/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
