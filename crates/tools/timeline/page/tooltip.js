// The tooltip of a `sluice trace` timeline, which describes the *slice* (a span of time, such as a
// call or a command) or the counter under the pointer. The *scene* holds the slices, by column.
// Names come from the traced program, so they go into the page only as text, never as markup.

import { element, UNFINISHED } from "./data.js";
import { bytesText, countText, timeText } from "./text.js";

/** @import { Launch, Scene } from "./data.js" */
/** @import { View } from "./view.js" */
/** @typedef {{title: string, facts: [string, string][]}} Note */

/** @type {Record<string, string>} */
const SORTS = {
  call: "call",
  wait: "blocking call",
  callback: "callback",
  user_event: "user event, until it was set",
  queued: "command, waiting to start",
  kernel: "kernel",
  transfer: "transfer",
  command: "command",
  child: "child kernel",
};

/**
 * @param {Launch} launch
 * @returns {[string, string][]}
 */
function launchFacts({ global_size, local_size, local_size_chosen, variant }) {
  const group = [local_size?.join("×"), local_size_chosen && "the driver's choice"];
  /** @type {[string, string][]} */
  const facts = [
    ["range", global_size.join("×")],
    ["groups", group.filter(Boolean).join(", ")],
  ];
  if (variant) facts.push(["variant for", variant]);
  return facts;
}

/**
 * @param {Scene} scene
 * @param {number} slice
 * @returns {Note}
 */
function sliceNote(scene, slice) {
  const category = scene.categories[scene.category[slice]];
  const [length, delay, size] = [scene.length[slice], scene.delay[slice], scene.size[slice]];
  // `delay` is the time from a slice's enqueueing to its start. Only a few rows show waiting
  // commands, so such a slice is drawn late if none was free, and its delay is part of the wait.
  const hidden = category === "queued" || category === "user_event" ? delay : 0;

  /** @type {[string, string][]} */
  const facts = [
    ["is a", SORTS[category]],
    ["starts at", timeText(scene.start[slice] - hidden, length / 10)],
    ["takes", timeText(length + hidden)],
  ];
  if (delay > hidden) facts.push(["was queued for", timeText(delay)]);
  if (size && category === "transfer") {
    facts.push(["moves", `${bytesText(size)}, at ${bytesText((size * 1e9) / length)}/s`]);
  } else if (size) {
    facts.push(["work-items", countText(size)]);
  }
  if (scene.launch[slice]) facts.push(...launchFacts(scene.launches[scene.launch[slice] - 1]));
  if (scene.command[slice]) facts.push(["command", countText(scene.command[slice])]);
  if (scene.status[slice] === UNFINISHED)
    facts.push(["status", "unfinished when the program ended"]);
  if (scene.status[slice] < 0) facts.push(["status", `failed with error ${scene.status[slice]}`]);
  return { title: scene.names[scene.name[slice]], facts };
}

/**
 * @param {View} view
 * @param {number} x
 * @param {number} y
 * @returns {Note | undefined}
 */
export function noteAt(view, x, y) {
  const [slice, count] = [view.sliceAt(x, y), view.countAt(x, y)];
  if (count !== undefined) return { title: `${countText(count)} pending`, facts: [] };
  return slice === undefined ? undefined : sliceNote(view.scene, slice);
}

/**
 * @param {string} tag
 * @param {string} text
 * @returns {HTMLElement}
 */
function textElement(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/**
 * Shows a note beside a point of the window, or hides the last.
 * @param {Note | undefined} note
 * @param {{clientX: number, clientY: number}} point
 */
export function showNote(note, { clientX, clientY }) {
  const tooltip = element("tooltip");
  tooltip.hidden = !note;
  if (!note) return;
  const list = document.createElement("dl");
  for (const [name, value] of note.facts) {
    list.append(textElement("dt", name), textElement("dd", value));
  }
  tooltip.replaceChildren(textElement("strong", note.title), list);
  Object.assign(tooltip.style, { left: 0, top: 0 });
  const left = Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 8);
  const fitsBelow = clientY + 18 + tooltip.offsetHeight < innerHeight;
  const top = fitsBelow ? clientY + 18 : clientY - 12 - tooltip.offsetHeight;
  Object.assign(tooltip.style, { left: `${left}px`, top: `${top}px` });
}
