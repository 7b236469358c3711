export const code = (text) => `\`${text}\``;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

/** Padded as the formatter would. */
export function table(head, body) {
  const [titles, ...rows] = [head, ...body].map((cells) => cells.map((cell) => cell.replaceAll("|", "\\|")));
  const widths = head.map((_, column) => Math.max(...[titles, ...rows].map((cells) => cells[column].length)));
  return [titles, widths.map((width) => "-".repeat(width)), ...rows]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`)
    .join("\n");
}
