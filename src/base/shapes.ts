/** Checks that parsed JSON has the shape of a stored format, and says where it does not. */

const MAX_TEXT_LENGTH = 8192;

/** The place is written from the inside out, so that a sound file costs no strings. */
type Misfit = { place: string; expected: string } | undefined;
export type Shape = (value: unknown) => Misfit;

export const shape =
  (expected: string, fits: (value: unknown) => boolean): Shape =>
  (value) =>
    fits(value) ? undefined : { place: "", expected };

const within = (step: string, { place, expected }: NonNullable<Misfit>): Misfit => ({ place: step + place, expected });
/** Tests for an integer of at least `least`. */
export const from = (least: number) => (value: unknown) => Number.isSafeInteger(value) && (value as number) >= least;
export const isText = (value: unknown): value is string => typeof value === "string" && value.length <= MAX_TEXT_LENGTH;
export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const whole = shape("a whole number", from(0));
export const wholeOrNone = shape("a whole number or -1", from(-1));
export const flag = shape("true or false", (value) => typeof value === "boolean");
export const text = shape(`a string of up to ${MAX_TEXT_LENGTH} characters`, isText);
export const oneOf = (...words: unknown[]) => shape(`one of ${words.join(", ")}`, (value) => words.includes(value));
/** A value that may be `absent`, and otherwise has the shape `present`. */
export const or =
  (absent: null | undefined, present: Shape): Shape =>
  (value) =>
    value === absent ? undefined : present(value);

export const list =
  (item: Shape): Shape =>
  (value) => {
    if (!Array.isArray(value)) return { place: "", expected: "a list" };
    for (let slot = 0; slot < value.length; slot++) {
      const misfit = item(value[slot]);
      if (misfit) return within(`[${slot}]`, misfit);
    }
    return undefined;
  };

/** `rules` span several fields. The key of each says what was expected if it fails. */
export function object<T>(fields: Record<keyof T, Shape>, rules: Record<string, (value: T) => boolean> = {}): Shape {
  const shapes = Object.entries<Shape>(fields).map(([name, field]) => ({ name, field }));
  const checks = Object.keys(rules);
  return (value) => {
    if (!isObject(value)) return { place: "", expected: "an object" };
    for (const { name, field } of shapes) {
      const misfit = field(value[name]);
      if (misfit) return within(`.${name}`, misfit);
    }
    const broken = checks.find((expected) => !rules[expected](value as T));
    return broken ? { place: "", expected: broken } : undefined;
  };
}
