/** By binary search, the first slot for which `holds` is true, or else `length`. It must be true for all later ones. */
export function firstWhere(length: number, holds: (slot: number) => boolean): number {
  let high = length;
  for (let low = -1; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle;
  }
  return high;
}
