// Paints a `sluice trace` timeline on a canvas. A lane costs at most one binary search for each
// pixel, however many slices it has.
//
// A *slice* is a span of time, such as a call or a command, and is known by its index. A *track*
// shows a thread or a part of a queue, as *lanes* of slices that do not overlap, or as a counter.
// An *arrow* joins a slice to one that it caused. The *scene* holds all of these.
//
// The *view* maps times and rows to pixels. `GUTTER` is the width of the column of titles, and
// `RULER`, `HEADING` and `LANE` are the heights of the time axis, a process's heading and a lane. A
// *child* is a kernel that another enqueued, and a slice's `delay` is how long it was queued.

import { endOf, search } from "./data.js";
import { countText, timeText } from "./text.js";
import { GUTTER, HEADING, LANE, RULER } from "./view.js";

/** @import { Lane, Row, View } from "./view.js" */

/** More arrows than this would hide the slices. */
const MOST_ARROWS = 300;
const TICK_SPACING = 110;
const LABEL_INK = "#14181d";
/** Each kernel has a hue by its name: these are clear of the colours of other slices. */
const KERNEL_HUES = [182, 212, 150, 250, 115, 197, 232, 166];

export class Painter {
  /** @type {Map<string, string>} */
  #colours = new Map();

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {View} view
   */
  constructor(pen, view) {
    this.pen = pen;
    this.view = view;
    this.scene = view.scene;
    const names = [...new Set(this.scene.names)];
    const ranks = new Map(names.filter((it) => !it.startsWith("cl")).map((it, i) => [it, i]));
    this.hues = this.scene.names.map(
      (it) => KERNEL_HUES[(ranks.get(it) ?? 0) % KERNEL_HUES.length],
    );
  }

  /**
   * @param {number | undefined} focus The slice whose arrows stand out.
   * @returns {boolean} Whether every arrow in sight was drawn.
   */
  paint(focus) {
    const { pen, view } = this;
    this.#colours.clear();
    pen.textBaseline = "middle";
    this.#fill("paper", 0, 0, view.width, view.height);
    this.#ruler();
    pen.save();
    this.#clip(0, RULER);
    this.#titles();
    this.#clip(GUTTER, RULER);
    for (const row of view.rows) if (row.track.samples && view.shows(row)) this.#count(row);
    for (const lane of view.lanes) if (view.shows(lane)) this.#lane(lane);
    const hasAllArrows = this.#arrowsInSight();
    if (focus !== undefined) this.#focus(focus);
    pen.restore();
    return hasAllArrows;
  }

  /**
   * @param {string} name A variable of the style sheet.
   * @returns {string}
   */
  #colour(name) {
    const known = this.#colours.get(name);
    const colour = known ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
    this.#colours.set(name, colour);
    return colour;
  }

  /**
   * @param {string} colour
   * @param {[number, number, number, number]} box
   */
  #fill(colour, ...box) {
    this.pen.fillStyle = this.#colour(colour);
    this.pen.fillRect(...box);
  }

  /**
   * @param {number} left
   * @param {number} top
   */
  #clip(left, top) {
    this.pen.beginPath();
    this.pen.rect(left, top, this.view.width, this.view.height);
    this.pen.clip();
  }

  /**
   * Writes as much of `text` as fits in `room`.
   * @param {string} text
   * @param {string} ink
   * @param {string} font
   * @param {[number, number, number]} place Its x, y and room.
   */
  #write(text, ink, font, ...[x, y, room]) {
    const pen = this.pen;
    pen.fillStyle = ink;
    pen.font = `${font} Inter, system-ui, sans-serif`;
    const cut = (/** @type {number} */ end) => `${text.slice(0, end)}…`;
    if (pen.measureText(text).width <= room) return pen.fillText(text, x, y);
    const tooLong = search(0, text.length, (end) => pen.measureText(cut(end)).width > room);
    if (tooLong > 2) pen.fillText(cut(tooLong - 1), x, y);
  }

  #ruler() {
    const view = this.view;
    const least = Math.max(TICK_SPACING * view.scale, 1);
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
    const first = Math.ceil(Math.max(view.left, 0) / step) * step;
    for (let time = first; view.x(time) < view.width; time += step) {
      const x = Math.round(view.x(time));
      this.#fill("rule", x, 6, 1, view.height);
      this.#write(timeText(time, step), this.#colour("faint"), "11px", x + 5, RULER / 2, 999);
    }
    this.#fill("rule", GUTTER - 1, 0, 1, view.height);
  }

  #titles() {
    const view = this.view;
    const [ink, faint] = [this.#colour("ink"), this.#colour("faint")];
    for (const heading of view.headings) {
      const y = view.top(heading);
      this.#fill("band", 0, y, view.width, HEADING);
      this.#write(heading.title, ink, "600 12px", 12, y + HEADING / 2, view.width);
    }
    for (const row of view.rows.filter((row) => view.shows(row))) {
      const { title, detail, isPart, samples } = row.track;
      const [x, y] = [isPart ? 24 : 12, view.top(row)];
      const below = samples ? `peak ${countText(row.peak)}` : detail;
      this.#write(title, isPart ? faint : ink, "12px", x, y + 14, GUTTER - x - 6);
      this.#write(below, faint, "10px", x, y + 29, GUTTER - x - 6);
      if (!isPart) this.#fill("rule", 0, y, view.width, 1);
    }
    this.#fill("rule", 0, view.top({ y: view.contentHeight }), view.width, 1);
  }

  /**
   * @param {number} slice
   * @returns {string}
   */
  #sliceColour(slice) {
    const scene = this.scene;
    const category = scene.categories[scene.category[slice]];
    if (scene.status[slice] !== 0) return this.#colour("trouble");
    if (category !== "kernel" && category !== "child") return this.#colour(category);
    return `hsl(${this.hues[scene.name[slice]]} 58% ${category === "child" ? 72 : 66}%)`;
  }

  /**
   * @param {number} slice
   * @returns {[number, number]} Its left and right edges, within the canvas and a pixel apart.
   */
  #edges(slice) {
    const view = this.view;
    const left = Math.floor(Math.max(view.x(this.scene.start[slice]), GUTTER));
    const right = Math.floor(Math.min(view.x(endOf(this.scene, slice)), view.width));
    return [left, Math.max(right, left + 1)];
  }

  /** @param {Lane} lane */
  #lane(lane) {
    const { pen, view, scene } = this;
    const y = view.top(lane);
    let [slice, reached] = [lane.first - 1, view.left];
    for (;;) {
      slice = search(slice + 1, lane.end, (next) => endOf(scene, next) > reached);
      if (slice === lane.end || view.x(scene.start[slice]) >= view.width) return;
      const [left, right] = this.#edges(slice);
      const width = right - left;
      pen.fillStyle = this.#sliceColour(slice);
      pen.fillRect(left, y, width > 3 ? width - 1 : width, lane.height - 1);
      if (width > 24 && lane.height === LANE) {
        const name = scene.names[scene.name[slice]];
        this.#write(name, LABEL_INK, "11px", left + 4, y + LANE / 2, width - 8);
      }
      reached = view.time(right);
    }
  }

  /**
   * Each column of pixels shows the highest count within it.
   * @param {Row} row
   */
  #count(row) {
    const { view, scene } = this;
    const [bottom, room] = [view.top(row) + row.height - 4, row.height - 8];
    let next = search(row.first, row.end, (sample) => scene.time[sample] > view.left);
    for (let x = GUTTER; x < view.width; x++) {
      let highest = next > row.first ? scene.count[next - 1] : 0;
      for (const end = view.time(x + 1); next < row.end && scene.time[next] < end; next++) {
        highest = Math.max(highest, scene.count[next]);
      }
      const height = Math.ceil((room * highest) / row.peak);
      this.#fill("count", x, bottom - height, 1, height);
    }
  }

  /**
   * Draws the arrows of wait lists and callbacks. Those from calls and parents would be too many.
   * @returns {boolean} Whether there were few enough.
   */
  #arrowsInSight() {
    const { view, scene } = this;
    const [left, right] = [view.left, view.left + view.span];
    const isWanted = scene.causes.map((cause) => cause === "dependency" || cause === "callback");
    const arrows = [];
    for (let arrow = 0; arrow < scene.from.length; arrow++) {
      if (!isWanted[scene.cause[arrow]]) continue;
      const [tail, head] = [endOf(scene, scene.from[arrow]), scene.start[scene.to[arrow]]];
      if (head >= left && tail <= right && arrows.push(arrow) > MOST_ARROWS) return false;
    }
    for (const arrow of arrows) this.#arrow(arrow, this.#colour("faint"), 1);
    return true;
  }

  /**
   * Outlines a slice, and draws the arrows to it and an even sample of those from it.
   * @param {number} slice
   */
  #focus(slice) {
    const { pen, view, scene } = this;
    const arrows = [];
    for (const ends of [scene.to, scene.from]) {
      for (let at = ends.indexOf(slice); at >= 0; at = ends.indexOf(slice, at + 1)) arrows.push(at);
    }
    const stride = Math.ceil(arrows.length / (MOST_ARROWS / 10));
    for (let i = 0; i < arrows.length; i += stride)
      this.#arrow(arrows[i], this.#colour("ink"), 1.4);

    const [lane, [left, right]] = [view.laneOf(slice), this.#edges(slice)];
    if (endOf(scene, slice) < view.left) return;
    pen.strokeStyle = this.#colour("ink");
    pen.lineWidth = 1.5;
    pen.strokeRect(left, view.top(lane), right - left, lane.height - 1);
  }

  /**
   * @param {number} arrow
   * @param {string} ink
   * @param {number} weight
   */
  #arrow(arrow, ink, weight) {
    const { pen, view, scene } = this;
    const [from, to] = [scene.from[arrow], scene.to[arrow]];
    const isEnqueue = ["enqueue", "child"].includes(scene.causes[scene.cause[arrow]]);
    const sent = scene.start[to] - (isEnqueue ? scene.delay[to] : 0);
    const tail = Math.min(Math.max(sent, scene.start[from]), endOf(scene, from));
    // A canvas drops curves whose coordinates are huge.
    const x = (/** @type {number} */ time) => Math.min(Math.max(view.x(time), -1e4), 1e4);
    const y = (/** @type {Lane} */ lane) => view.top(lane) + lane.height / 2;
    const [x0, y0] = [x(tail), y(view.laneOf(from))];
    const [x1, y1] = [x(scene.start[to]), y(view.laneOf(to))];
    const bend = Math.min(Math.max((x1 - x0) / 2, 14), 60);

    pen.strokeStyle = ink;
    pen.fillStyle = ink;
    pen.lineWidth = weight;
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0 + bend, y0, x1 - bend - 5, y1, x1 - 5, y1);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(x1 - 6, y1 - 3.5);
    pen.lineTo(x1 - 6, y1 + 3.5);
    pen.fill();
  }
}
