/** The end of a `--help`, from commands and what each does. */
export function examplesText(examples: Record<string, string>): string {
  const lines = Object.entries(examples).map(([example, effect]) => `  # ${effect}\n  ${example}`);
  return `\nExamples:\n${lines.join("\n\n")}`;
}
