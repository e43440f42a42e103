// Reads the scene that `write_page` wrote into the page. Times are nanoseconds from the first slice.

/**
 * @typedef {object} Track
 * @property {string} title
 * @property {string} detail
 * @property {boolean} isPart Whether it belongs to the queue above it.
 * @property {boolean} isWaiting
 * @property {number[]} lanes How many slices each has.
 * @property {number} samples How many values of a count it has.
 */

/**
 * @typedef {object} Labels
 * @property {string[]} names
 * @property {string[]} categories
 * @property {string[]} causes
 * @property {{title: string, tracks: Track[]}[]} panels
 */

/** Of slices, lane after lane; then of arrows; then of samples, track after track. */
const COLUMNS = /** @type {const} */ ([
  "start",
  "length",
  "delay",
  "command",
  "size",
  "name",
  "status",
  "category",
  "from",
  "to",
  "cause",
  "time",
  "count",
]);

/** @typedef {Labels & Record<(typeof COLUMNS)[number], Float64Array>} Scene */

/** The status of what had not ended when the program did. */
export const UNFINISHED = 1;

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no \`${id}\``);
  return found;
}

/**
 * Parses an element's JSON, and frees its text.
 * @param {string} id
 * @returns {unknown}
 */
function take(id) {
  const source = element(id);
  source.remove();
  return JSON.parse(source.textContent);
}

/** @returns {Promise<Scene>} */
export async function loadScene() {
  const scene = /** @type {Scene} */ (take("labels"));
  for (const name of COLUMNS) {
    // The page answers between columns, however long they are.
    await new Promise((resolve) => setTimeout(resolve));
    const column = new Float64Array(/** @type {number[]} */ (take(`column-${name}`)));
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
    scene[name] = column;
  }
  return scene;
}

/**
 * @param {Scene} scene
 * @param {number} slice
 * @returns {number}
 */
export function endOf(scene, slice) {
  return scene.start[slice] + scene.length[slice];
}

/**
 * The first index from `low` that passes a test which all later ones pass too, or else `high`.
 * @param {number} low
 * @param {number} high
 * @param {(index: number) => boolean} passes
 * @returns {number}
 */
export function search(low, high, passes) {
  let [first, last] = [low, high];
  while (first < last) {
    const middle = (first + last) >>> 1;
    if (passes(middle)) last = middle;
    else first = middle + 1;
  }
  return first;
}
