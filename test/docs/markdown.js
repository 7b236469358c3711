// As much of Markdown as the checks of the manual need.

const FENCED = /^(?:<!-- scene: (.*) -->\n+)? *```(\w*)\n([\s\S]*?)^ *```$/gm;

export const proseOf = (text) => text.replace(FENCED, "");

/** `{ heading, blocks }` for each `##` section. A block is `{ language, body, scene }`. */
export function sectionsOf(text) {
  const sections = [{ heading: "the top", blocks: [] }];
  for (const [, scene, language, body, heading] of text.matchAll(new RegExp(`${FENCED.source}|^## (.*)`, "gm"))) {
    if (heading) sections.push({ heading, blocks: [] });
    else sections.at(-1).blocks.push({ language, body, scene });
  }
  return sections;
}

/** `{ line, shown }` for each kseg command of a block. Only one after `$ ` has `shown`: the text up to the next `$ `. */
export function commandsOf({ body }) {
  const command = /^\$ /m.test(body) ? /^\$ (kseg .*)\n((?:(?!\$ ).*\n)*)/gm : /^ *(kseg .*)/gm;
  return Array.from(body.replaceAll("\\\n", " ").matchAll(command), ([, line, shown]) => ({ line, shown }));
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
