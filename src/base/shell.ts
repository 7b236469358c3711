// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it looks for
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Text from a file or a file name, with whatever could steer a terminal or reorder a line written as an escape. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const short = { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character];
    return short ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

// A command substitution drops the newlines at its end, so it also takes the character that follows them.
const PIECE = new RegExp(
  `(${UNPRINTABLE.source}+(?:(?<=\\n)[^])?)|(['\\\\])|(?:(?!${UNPRINTABLE.source})[^'\\\\])+`,
  "gu",
);

const inOctal = (text: string): string =>
  Array.from(Buffer.from(text), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");

/**
 * One word of a command, which bash, zsh, fish and POSIX shells all read back as the same text. Backslashes stand outside
 * the quotes, because fish reads them as escapes inside. Control characters go through printf, because fish has no `$'...'`.
 * The only exception is newlines at the very end: those shells share no way to write them except as they are.
 */
export function shellWord(word: string): string {
  if (/^[\w@+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  let end = word.length;
  while (word[end - 1] === "\n") end--;
  const quoted = word.slice(0, end).replace(PIECE, (piece, unprintable, escapable) => {
    if (unprintable) return `"$(printf '${inOctal(piece)}')"`;
    return escapable ? `\\${piece}` : `'${piece}'`;
  });
  return end === word.length ? quoted || "''" : `${quoted}"${word.slice(end)}"`;
}

/** A path as a word of a command, where a leading dash would make it a flag. */
export const shellPath = (path: string): string => shellWord(path.startsWith("-") ? `./${path}` : path);

/** A flag with its value. Some of Kafka's tools take a separate word with a leading dash for the next flag. */
export const shellOption = (flag: string, value: string): string =>
  `${flag}${value.startsWith("-") ? "=" : " "}${shellWord(value)}`;
