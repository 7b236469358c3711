/** One condition of `where`, such as `value.customer.email=ann@example.com`. */

import { usageError } from "../../base/errors.js";
import { quoted } from "../../codec/payload/format.js";
import type { Side } from "../../codec/payload/framing.js";
import { parseIfJson } from "../../codec/payload/json.js";
import { type DecodedValue, isDecodedObject } from "../../codec/payload/values.js";
import { comparisonWith, patternTest, textOf } from "./comparison.js";

/** A field's name, or a position in a list. */
type Step = string | number;

const STEP = /\.([^.[\]=!<>~]*[^\s.[\]=!<>~])|\[(\d+|\*?)\]|\.?\[("(?:[^"\\]|\\.)*")\]/y;
const OPERATOR = /^\s*(==?|!=|<=?|>=?|~)(.*)$/s;

const ORDERS: Record<string, (order: number) => boolean> = {
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
};

/** Long enough that another field does not hold it by chance. */
const isDistinctive = (literal: string) =>
  literal.length >= 5 && /[\p{L}\d]{3}/u.test(literal) && !/^false$/i.test(literal);

export class Condition {
  readonly side: Side;
  /** As it was written. */
  readonly path: string;
  readonly steps: Step[] = [];
  /** Whether any record so far has had the field. */
  isFieldSeen = false;
  private readonly test: (value: DecodedValue) => boolean;
  private readonly isNegated: boolean;
  /** Whether a field other than the named one has what is sought. Undefined if that would mean nothing. */
  private readonly isSought: ((value: DecodedValue) => boolean) | undefined;
  private hasField = false;
  /** Why the record last asked about may match, though it does not seem to. */
  private doubt: string | undefined;

  constructor(given: string) {
    const invalid = (problem: string, remedy = "write it like value.customer.id=7, with =, !=, <, <=, >, >= or ~") =>
      usageError({ code: "invalid-value", problem: `the condition ${quoted(given)} ${problem}`, remedy });
    const text = given.trim();
    const [side] = /^(?:key|value)\b/.exec(text) ?? [];
    if (!side) throw invalid("does not start with key or value");
    this.side = side as Side;
    let end = side.length;
    STEP.lastIndex = end;
    for (let step = STEP.exec(text); step; step = STEP.exec(text)) {
      const [, name, index, json] = step;
      end = STEP.lastIndex;
      if (index === undefined) this.steps.push(name ?? String(parseIfJson(json) ?? json.slice(1, -1)));
      else if (/\d/.test(index)) this.steps.push(Number(index));
    }
    this.path = text.slice(0, end);
    const [, operator, rest = ""] = OPERATOR.exec(text.slice(end)) ?? [];
    if (!operator) throw invalid("has no comparison after its path");
    const operand = rest.trim();
    // An unset shell variable must not select records.
    if (operand === "") throw invalid("has nothing to compare with", 'for an empty text, write "" there');
    if (/^[<>=~]/.test(operand))
      throw invalid("has an unknown comparison", "use =, !=, <, <=, >, >= or ~, or put the value in double quotes");
    const inQuotes = /^(["'])(.*)\1$/s.exec(operand)?.[2];
    const literal = inQuotes === undefined ? operand : String((operator !== "~" && parseIfJson(operand)) || inQuotes);
    this.isNegated = operator === "!=";
    if (operator === "~") {
      this.test = patternTest(literal, (reason) =>
        invalid(`has no valid pattern: ${reason}`, "patterns have RE2's syntax, with no lookaround or backreference"),
      );
      if (isDistinctive(literal)) this.isSought = this.test;
    } else {
      const order = ORDERS[operator];
      const how = { isText: inQuotes !== undefined, isOrdering: order !== undefined, isNegated: this.isNegated };
      const compare = comparisonWith(literal, how);
      this.test = (value) => {
        const result = compare(value);
        if (typeof result === "number") return order ? order(result) : result === 0;
        this.doubt ??= `${quoted(this.path)} is ${result}, and cannot be compared with ${quoted(literal)}`;
        return false;
      };
      // A number is often a part of another.
      const isInText = (value: DecodedValue) => !/^[\d.-]+$/.test(literal) && textOf(value).includes(literal);
      if (!order && !this.isNegated && isDistinctive(literal))
        this.isSought = (value) => compare(value) === 0 || isInText(value);
    }
  }

  /**
   * Never for a record that lacks the field. Of a list, any item will do, and for `!=` none may be equal. If the answer is unknown,
   * returns the reason. With `suspectsOtherFields`, that includes a record that has the value under another name.
   */
  holdsFor(root: DecodedValue, suspectsOtherFields = false): boolean | string {
    this.hasField = false;
    this.doubt = undefined;
    const isMet = this.someAt(root, 0);
    this.isFieldSeen ||= this.hasField;
    if (isMet) return !this.isNegated;
    if (this.doubt !== undefined) return this.doubt;
    if (this.hasField) return this.isNegated;
    const other = suspectsOtherFields ? this.pathToSought(root) : undefined;
    if (other === undefined) return false;
    return `it has no field ${quoted(this.path)}, but what is sought is in ${quoted(this.side + other)}`;
  }

  private pathToSought(value: DecodedValue): string | undefined {
    if (!this.isSought || value === null) return undefined;
    if (!Array.isArray(value) && !isDecodedObject(value)) return this.isSought(value) ? "" : undefined;
    for (const [name, part] of Object.entries(value)) {
      const rest = this.pathToSought(part);
      if (rest !== undefined) return Array.isArray(value) ? rest : `.${name}${rest}`;
    }
    return undefined;
  }

  private someAt(value: DecodedValue, depth: number): boolean {
    const step: Step | undefined = this.steps[depth];
    if (step === undefined) this.hasField = true;
    if (Array.isArray(value)) {
      if (typeof step !== "number") return value.some((item) => this.someAt(item, depth));
      return step < value.length && this.someAt(value[step], depth + 1);
    }
    if (step === undefined) return this.test(value);
    if (typeof value === "string" && (value.includes(`"${step}"`) || value.includes(`"${step}\\"`)))
      this.doubt ??= `${quoted(this.path)} seems to be in JSON that is stored as text, which only ~ can search`;
    return isDecodedObject(value) && Object.hasOwn(value, step) && this.someAt(value[step], depth + 1);
  }
}
