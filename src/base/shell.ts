// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Text from a file or a file name, with whatever could steer a terminal or reorder a line written as an escape. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const short = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character];
    return short ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/** One word of a command that is safe to print and to paste into a shell. */
export function shellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const asBytes = (character: string) => Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
  return `$'${word.replace(/['\\]/g, asBytes).replace(UNPRINTABLE, asBytes)}'`;
}

/** A path as a word of a command, where a leading dash would make it a flag. */
export const shellPath = (path: string): string => shellWord(path.startsWith("-") ? `./${path}` : path);
