/** The format strings of kcat's `-f`. */
import { usageError } from "../../base/errors.js";

const TOKENS = "tpoTkKsSRh";
const ESCAPES: Record<string, string> = { "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\\\": "\\", "%%": "%" };

/** A token's letter, or bytes to copy. */
export type FormatPart = string | Uint8Array;

export function parseFormat(format: string): FormatPart[] {
  return Array.from(format.match(/\\x[0-9a-fA-F]{2}|[%\\].?|[^%\\]+/gs) ?? [], (piece) => {
    if (!/^[%\\]/.test(piece)) return Buffer.from(piece);
    if (piece in ESCAPES) return Buffer.from(ESCAPES[piece]);
    if (piece.length === 4) return Buffer.from(piece.slice(2), "hex");
    if (piece.length === 2 && piece[0] === "%" && TOKENS.includes(piece[1])) return piece[1];
    const known = [...Array.from(TOKENS, (token) => `%${token}`), ...Object.keys(ESCAPES), "\\xNN"].join(" ");
    throw usageError({
      code: "invalid-value",
      problem: `"${piece}" means nothing in a format`,
      remedy: `use ${known}`,
    });
  });
}
