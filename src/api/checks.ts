/** Checks for arguments from JavaScript. Only the public functions use them: the layers below trust their types. */
import { MAX_INT32 } from "../base/bytes.js";
import { usageError } from "../base/errors.js";

/** Returns the value as the lower layers expect it, or throws a usage error that names the option. */
export type Check<Value = unknown> = (value: unknown, name: string) => Value;

/** One for each option, so that an option without a check does not compile. Those left out are set by kseg alone. */
export type Checks<Options> = Readonly<
  Record<Exclude<keyof Options, "schemaSet" | "topic" | "suspectsOtherFields">, Check>
>;

function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  return Array.isArray(value) ? "a list" : value && typeof value === "object" ? "this object" : String(value);
}

export function reject(name: string, expected: string, given: string): never {
  throw usageError({ code: "invalid-value", problem: `\`${name}\` takes ${expected}, not ${given}` });
}

/** `expected` completes the sentence "the option takes ...". */
export const accepting =
  <Value>(expected: string, isValid: (value: unknown) => unknown): Check<Value> =>
  (value, name) =>
    isValid(value) ? (value as Value) : reject(name, expected, describe(value));

export const numberThat = (expected: string, isValid: (value: number) => boolean): Check<number> =>
  accepting(expected, (value) => typeof value === "number" && isValid(value));

/** Unlike `instanceof`, this holds for values from another realm, such as a test runner's sandbox. */
export const isA = (type: string, value: unknown): boolean =>
  Object.prototype.toString.call(value) === `[object ${type}]`;

export const isObject = (value: unknown): value is Record<string, unknown> => isA("Object", value);

const isPath = (value: unknown) => typeof value === "string" && !value.includes("\0");
const isWhole = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;

export const unchecked: Check = (value) => value;
export const flag = accepting("true or false", (value) => typeof value === "boolean");
export const text = accepting("a string", (value) => typeof value === "string");
export const bytes = accepting("a string or a Uint8Array", (it) => typeof it === "string" || isA("Uint8Array", it));
export const callback = accepting("a function", (value) => typeof value === "function");
export const object = accepting<Record<string, unknown>>("an object", isObject);
export const iterable = accepting(
  "an iterable",
  (it) => typeof it === "object" && (Symbol.iterator in Object(it) || Symbol.asyncIterator in Object(it)),
);
export const path = accepting<string>("a path", isPath);
export const directory = accepting<string>("the path of a directory", (value) => isPath(value) && value !== "");
export const filePath = accepting<string>("the path of a file", (value) => isPath(value) && value !== "");
export const count = accepting("a whole number above 0", (value) => isWhole(value) && value !== 0);
export const integer = accepting("an integer", Number.isSafeInteger);
export const whole = accepting<number>("a whole number", isWhole);
export const wholeOrEnd = accepting('a whole number or "end"', (value) => value === "end" || isWhole(value));
export const positive = numberThat("a number above 0", (value) => value > 0);

/** A batch gives its length in 32 bits, so a higher limit means none. */
export const batchLimit: Check = (value, name) => Math.min(Math.ceil(positive(value, name)), MAX_INT32);

export const oneOf = (...choices: readonly string[]): Check =>
  accepting(`${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}`, (value) => choices.includes(value as string));

/** A bigint. A number or a Date that is exact does as well. */
export const int64 =
  (expected: string, min = -(2n ** 63n)): Check =>
  (value, name) => {
    const given = isA("Date", value) ? Number(value) : value;
    const exact = Number.isSafeInteger(given) ? BigInt(given as number) : given;
    const isValid = typeof exact === "bigint" && exact >= min && exact < 2n ** 63n;
    return isValid ? exact : reject(name, expected, describe(value));
  };

export const time = int64("a time in epoch milliseconds");

export const listOf =
  (item: Check): Check =>
  (value, name) =>
    Array.from(accepting<unknown[]>("a list", Array.isArray)(value, name), (one) => item(one, name));

/** One path, or a list of them. */
export const paths = (value: unknown, name = "path"): string | string[] =>
  (Array.isArray(value) ? listOf(path) : path)(value, name) as string | string[];

/** The options that have a check, each checked. Others are left out, so that one object can serve several calls. */
export function checked<Options extends object>(
  options: Options,
  checks: Checks<Options>,
  ...required: (keyof Options)[]
): Options {
  const given = object(options, "options");
  const entries = Object.entries<Check>(checks).flatMap(([name, check]) => {
    if (given[name] !== undefined || required.includes(name as keyof Options))
      return [[name, check(given[name], name)]];
    // Ignoring `topic`, a slip for `topics`, would widen the selection to every topic.
    const singular = name.replace(/s$/, "");
    if (given[singular] === undefined) return [];
    throw usageError({
      code: "invalid-value",
      problem: `there is no option "${singular}"`,
      remedy: `give \`${name}\``,
    });
  });
  return Object.fromEntries(entries) as Options;
}
