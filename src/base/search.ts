/** By binary search, the first slot below `length` from which on `holds` is true; `length` if there is none. */
export function firstWhere(length: number, holds: (slot: number) => boolean): number {
  let high = length;
  for (let low = -1; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle;
  }
  return high;
}
