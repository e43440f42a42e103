// Reads the data of a `sluice trace` timeline from the JSON elements of its page. Each field is a
// column of numbers with delta encoding. Times are nanoseconds from the first slice.
//
// A *slice* is a span of time, such as a call or a command, and is known by its index. A *track*
// shows a thread or a part of a queue, as *lanes* of slices that do not overlap, or as a counter.
// An *arrow* joins a slice to one that it caused. The *scene* holds all of these.
//
// A slice's `delay` is how long it was queued before its start, and its `size` is in work-items or
// bytes. A *panel* has the tracks of one process. A track that `isWaiting` shows commands that have
// not started.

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
 * @typedef {object} Launch What the slices of like launches of a kernel share.
 * @property {number[]} global_size
 * @property {number[]} [local_size]
 * @property {boolean} [local_size_chosen] Whether the program left that size to the driver.
 * @property {string} [variant] What the code that ran assumes of a launch.
 */

/**
 * @typedef {object} Labels
 * @property {string[]} names
 * @property {Launch[]} launches A slice's `launch` counts these from 1, or is 0.
 * @property {string[]} categories
 * @property {string[]} causes
 * @property {{title: string, tracks: Track[]}[]} panels
 */

/** The fields of slices (lane after lane), then of arrows, then of counters' samples. */
const COLUMNS = /** @type {const} */ ([
  "start",
  "length",
  "delay",
  "command",
  "size",
  "name",
  "launch",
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
    // Yielding between columns keeps the page responsive, however long they are.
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
 * Binary search for the first index from `low` that passes a test which all later ones
 * pass too. It is `high` if none does.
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
