// Formats times, sizes and counts for the page of a `sluice trace` timeline.

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** @type {[number, string][]} */
const BYTE_UNITS = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
];

/**
 * A time, with enough decimals to show a difference of `precision`.
 * @param {number} nanoseconds
 * @param {number} [precision]
 * @returns {string}
 */
export function timeText(nanoseconds, precision = nanoseconds / 100) {
  const [scale, unit] = TIME_UNITS.find(([scale]) => nanoseconds >= scale) ?? [1, "ns"];
  const decimals = Math.ceil(Math.log10(scale / Math.max(precision, 1)) - 1e-9);
  return `${(nanoseconds / scale).toFixed(Math.max(decimals, 0))} ${unit}`;
}

/**
 * @param {number} bytes
 * @returns {string}
 */
export function bytesText(bytes) {
  const [scale, unit] = BYTE_UNITS.find(([scale]) => bytes >= scale) ?? [1, "B"];
  return `${Number((bytes / scale).toPrecision(4))} ${unit}`;
}

/**
 * @param {number} count
 * @returns {string}
 */
export function countText(count) {
  return count.toLocaleString("en");
}
