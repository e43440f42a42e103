// Lays a `sluice trace` timeline out on its canvas, in CSS pixels, keeps its zoom and scrolling,
// and finds what is under the pointer.
//
// A *slice* is a span of time, such as a call or a command, and is known by its index. A *track*
// shows a thread or a part of a queue, as *lanes* of slices that do not overlap, or as a counter.
// An *arrow* joins a slice to one that it caused. The *scene* holds all of these.

import { endOf, search } from "./data.js";

/** @import { Scene, Track } from "./data.js" */
/** @typedef {{y: number, height: number, first: number, end: number}} Lane */
/** @typedef {{y: number, title: string}} Heading */
/** @typedef {Lane & {track: Track, peak: number}} Row Its `first` and `end` are of its samples. */

/** The width of the column of titles, and the heights of the time axis, a heading and a lane. */
export const GUTTER = 170;
export const RULER = 26;
export const HEADING = 26;
export const LANE = 20;

const THIN_LANE = 6;
const COUNT_HEIGHT = 40;
const PADDING = 4;
/** How far from a slice the pointer may be, so that one under a pixel wide can be hit. */
const REACH = 3;
/** The shortest time that may fill the canvas. */
const SHORTEST_SPAN = 100;

export class View {
  /** @type {Heading[]} */
  headings = [];
  /** @type {Row[]} */
  rows = [];
  /** @type {Lane[]} In the order of the page, which is that of the slices. */
  lanes = [];
  contentHeight = 0;
  duration = SHORTEST_SPAN;

  width = 0;
  height = 0;
  /** The time at the left edge, and from there to the right edge. */
  left = 0;
  span = 1;
  scroll = 0;

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    for (const { title, tracks } of scene.panels) {
      this.headings.push({ y: this.contentHeight, title });
      this.contentHeight += HEADING;
      for (const track of tracks) this.#addRow(track);
    }
    for (const lane of this.lanes) {
      this.duration = Math.max(this.duration, endOf(scene, lane.end - 1));
    }
  }

  /** @param {Track} track */
  #addRow(track) {
    const y = this.contentHeight;
    const height = track.isWaiting || track.lanes.length > 4 ? THIN_LANE : LANE;
    track.lanes.forEach((count, index) => {
      const first = this.lanes.at(-1)?.end ?? 0;
      this.lanes.push({ y: y + PADDING + index * height, height, first, end: first + count });
    });

    const first = this.rows.at(-1)?.end ?? 0;
    const end = first + track.samples;
    const peak = this.scene.count.subarray(first, end).reduce((a, b) => Math.max(a, b), 1);
    const inside = track.samples ? COUNT_HEIGHT : Math.max(LANE, track.lanes.length * height);
    const least = track.detail ? LANE + 12 : 0;
    const row = { track, y, height: Math.max(inside, least) + 2 * PADDING, first, end, peak };
    this.rows.push(row);
    this.contentHeight += row.height;
  }

  /** @returns {number} Nanoseconds for each pixel. */
  get scale() {
    return this.span / Math.max(this.width - GUTTER, 1);
  }

  /**
   * @param {number} time
   * @returns {number}
   */
  x(time) {
    return GUTTER + (time - this.left) / this.scale;
  }

  /**
   * @param {number} x
   * @returns {number}
   */
  time(x) {
    return this.left + (x - GUTTER) * this.scale;
  }

  /**
   * @param {{y: number}} item
   * @returns {number} Where its top is now.
   */
  top(item) {
    return RULER + item.y - this.scroll;
  }

  /**
   * @param {{y: number, height: number}} item
   * @returns {boolean}
   */
  shows(item) {
    return this.top(item) < this.height && this.top(item) + item.height > RULER;
  }

  /**
   * Shows a stretch of time, with a margin.
   * @param {number} start
   * @param {number} end
   */
  fit(start, end) {
    this.span = Math.max((end - start) * 1.04, SHORTEST_SPAN);
    this.left = (start + end - this.span) / 2;
  }

  /**
   * Keeps the time at `x` where it is.
   * @param {number} factor
   * @param {number} x
   */
  zoom(factor, x) {
    const fixed = this.time(x);
    this.span = Math.min(Math.max(this.span / factor, SHORTEST_SPAN), this.duration * 1.04);
    this.left += fixed - this.time(x);
    this.pan(0, 0);
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    const margin = this.span / 2;
    const left = this.left + right * this.scale;
    this.left = Math.max(Math.min(left, this.duration - margin), -margin);
    const bottom = this.contentHeight + RULER - this.height;
    this.scroll = Math.max(Math.min(this.scroll + down, bottom), 0);
  }

  /**
   * @param {number} slice
   * @returns {Lane}
   */
  laneOf(slice) {
    return this.lanes[search(0, this.lanes.length, (index) => this.lanes[index].end > slice)];
  }

  /**
   * @template {Lane} Item
   * @param {Item[]} items
   * @param {number} x
   * @param {number} y
   * @returns {Item | undefined}
   */
  #itemAt(items, x, y) {
    if (x < GUTTER || y < RULER) return undefined;
    return items.find((item) => y >= this.top(item) && y < this.top(item) + item.height);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {number | undefined}
   */
  sliceAt(x, y) {
    const lane = this.#itemAt(this.lanes, x, y);
    if (!lane) return undefined;
    const [scene, time] = [this.scene, this.time(x)];
    const next = search(lane.first, lane.end, (slice) => endOf(scene, slice) > time);
    const toNext = next < lane.end ? scene.start[next] - time : Infinity;
    const toPrevious = next > lane.first ? time - endOf(scene, next - 1) : Infinity;
    if (Math.min(toNext, toPrevious) > REACH * this.scale) return undefined;
    return toNext <= toPrevious ? next : next - 1;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {number | undefined} The value there, in a track that has a count.
   */
  countAt(x, y) {
    const row = this.#itemAt(this.rows, x, y);
    if (!row?.track.samples) return undefined;
    const next = search(row.first, row.end, (sample) => this.scene.time[sample] > this.time(x));
    return next > row.first ? this.scene.count[next - 1] : 0;
  }
}
