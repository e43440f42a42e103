// Starts the page of a `sluice trace` timeline, and turns pointer and key events into zooming,
// panning and selection.
//
// The *scene* is the timeline's data. A *slice* is a span of time in it, such as a call or a
// command, and a *lane* is a row of slices. *Arrows* join a slice to those that it caused.
//
// The *view* keeps the zoom and scrolling, and `GUTTER` is the width of the column of titles at its
// left. A *note* is the text of the tooltip.

import { element, endOf, loadScene } from "./data.js";
import { Painter } from "./draw.js";
import { countText, timeText } from "./text.js";
import { noteAt, showNote } from "./tooltip.js";
import { GUTTER, View } from "./view.js";

/** A press that moves fewer pixels than this is a click. */
const CLICK_SLACK = 4;
const KEY_STEP = 80;

const canvas = /** @type {HTMLCanvasElement} */ (element("timeline"));
const scene = await loadScene();
const view = new View(scene);
const painter = new Painter(
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")),
  view,
);

/** @type {number | undefined} */
let hovered;
/** @type {number | undefined} */
let chosen;
/** @type {{x: number, y: number, travelled: number} | undefined} */
let press;
let isRepaintDue = false;

function repaint() {
  isRepaintDue = false;
  const hasAllArrows = painter.paint(hovered ?? chosen);
  const sight = `${timeText(view.span)} from ${timeText(Math.max(view.left, 0), view.span / 100)}`;
  const hint = hasAllArrows ? "" : " · zoom in to see arrows";
  element("status").textContent = `${countText(scene.start.length)} slices · ${sight}${hint}`;
}

function requestRepaint() {
  if (!isRepaintDue) requestAnimationFrame(repaint);
  isRepaintDue = true;
}

function resize() {
  [view.width, view.height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [view.width * devicePixelRatio, view.height * devicePixelRatio];
  painter.pen.scale(devicePixelRatio, devicePixelRatio);
  view.pan(0, 0);
  repaint();
}

/** Leaves out the start of the program, which is mostly building. */
function fitCommands() {
  const isCommand = scene.categories.map((it) => ["kernel", "transfer", "queued"].includes(it));
  const lanes = view.lanes.filter((lane) => isCommand[scene.category[lane.first]]);
  if (lanes.length === 0) return view.fit(0, view.duration);
  const start = lanes.reduce((time, lane) => Math.min(time, scene.start[lane.first]), Infinity);
  const end = lanes.reduce((time, lane) => Math.max(time, endOf(scene, lane.end - 1)), 0);
  view.fit(start, end);
}

/**
 * Has the page repainted after each such event.
 * @template {keyof HTMLElementEventMap} Name
 * @param {HTMLElement} target
 * @param {Name} name
 * @param {(event: HTMLElementEventMap[Name]) => void} handle
 */
function on(target, name, handle) {
  target.addEventListener(name, handle, { passive: false });
  target.addEventListener(name, requestRepaint);
}

/** @param {MouseEvent} event */
function hover(event) {
  const isOver = !press && event.type !== "pointerleave";
  hovered = isOver ? view.sliceAt(event.offsetX, event.offsetY) : undefined;
  showNote(isOver ? noteAt(view, event.offsetX, event.offsetY) : undefined, event);
}

on(canvas, "wheel", (event) => {
  event.preventDefault();
  const down = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  if (event.offsetX < GUTTER) view.pan(0, down);
  else if (Math.abs(event.deltaX) > Math.abs(down)) view.pan(event.deltaX, 0);
  else view.zoom(Math.exp(-down / 300), event.offsetX);
  hover(event);
});

on(canvas, "pointerdown", (event) => {
  if (event.button !== 0) return;
  press = { x: event.clientX, y: event.clientY, travelled: 0 };
});

on(document.body, "pointermove", (event) => {
  if (!(event.buttons & 1)) press = undefined;
  if (press) {
    const [right, down] = [press.x - event.clientX, press.y - event.clientY];
    const travelled = press.travelled + Math.hypot(right, down);
    press = { x: event.clientX, y: event.clientY, travelled };
    view.pan(right, down);
  }
  if (event.target === canvas) hover(event);
});

on(canvas, "pointerup", (event) => {
  if (press && press.travelled < CLICK_SLACK) chosen = view.sliceAt(event.offsetX, event.offsetY);
  press = undefined;
});

on(canvas, "pointerleave", hover);

on(canvas, "dblclick", (event) => {
  const slice = view.sliceAt(event.offsetX, event.offsetY);
  if (slice !== undefined) view.fit(scene.start[slice], endOf(scene, slice));
  hover(event);
});

on(document.body, "keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const middle = (GUTTER + view.width) / 2;
  if (["w", "+", "="].includes(event.key)) view.zoom(1.5, middle);
  if (["s", "-"].includes(event.key)) view.zoom(1 / 1.5, middle);
  if (["a", "ArrowLeft"].includes(event.key)) view.pan(-KEY_STEP, 0);
  if (["d", "ArrowRight"].includes(event.key)) view.pan(KEY_STEP, 0);
  if (event.key === "ArrowUp") view.pan(0, -KEY_STEP);
  if (event.key === "ArrowDown") view.pan(0, KEY_STEP);
  if (event.key === "Escape") chosen = undefined;
});

on(element("fit-commands"), "click", fitCommands);
on(element("fit-all"), "click", () => view.fit(0, view.duration));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", requestRepaint);
addEventListener("resize", resize);

fitCommands();
resize();
