// Tests the web page on which `sluice trace` draws a timeline. This is added to a copy of the page,
// which headless Chromium opens. It hovers, zooms and pans as a person would, intercepts what is
// drawn on the canvas, and replaces the document with what it saw, as JSON.

const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const tooltip = /** @type {HTMLElement} */ (document.getElementById("tooltip"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));

/** @type {string[]} */
const errors = [];
addEventListener("error", (event) => errors.push(event.message));

// Chromium's virtual clock, on which the test runs, does not drive animation frames.
window.requestAnimationFrame = (callback) => setTimeout(callback);

/** @type {Record<string, unknown[][]>} The arguments of each drawing call in the last paint. */
const painted = { fillRect: [], fillText: [], bezierCurveTo: [] };
const methods = /** @type {Record<string, (...values: unknown[]) => void>} */ (
  /** @type {unknown} */ (CanvasRenderingContext2D.prototype)
);
for (const name of Object.keys(painted)) {
  const original = methods[name];
  methods[name] = function (...values) {
    painted[name].push(values);
    original.apply(this, values);
  };
}

/** @returns {Promise<void>} */
function pause() {
  return new Promise((resolve) => setTimeout(resolve, 10));
}

/**
 * @param {Event[]} events
 * @returns {Promise<{status: string, boxes: number, arrows: number, texts: unknown[]}>}
 */
async function after(...events) {
  await pause();
  for (const calls of Object.values(painted)) calls.length = 0;
  for (const event of events) canvas.dispatchEvent(event);
  await pause();
  return {
    status: status.textContent,
    boxes: painted.fillRect.length,
    arrows: painted.bezierCurveTo.length,
    texts: painted.fillText.map(([text]) => text),
  };
}

/**
 * @param {string} type
 * @param {number} clientX
 * @param {number} clientY
 * @param {number} [buttons]
 * @returns {PointerEvent}
 */
function pointer(type, clientX, clientY, buttons = 0) {
  return new PointerEvent(type, { clientX, clientY, buttons, bubbles: true });
}

/** The values in every tooltip so far. */
const facts = new Set();

/** @returns {string[]} The title of each tooltip that sweeping the canvas brings up. */
function sweep() {
  const titles = new Set();
  for (let y = 0; y < innerHeight; y += 12) {
    for (let x = 0; x < innerWidth; x += 6) {
      canvas.dispatchEvent(pointer("pointermove", x, y));
      if (tooltip.hidden) continue;
      titles.add(tooltip.firstChild?.textContent);
      for (const value of tooltip.querySelectorAll("dd")) facts.add(value.textContent);
    }
  }
  return [...titles];
}

while (!status.textContent.includes("slices")) await pause();
const seen = {
  title: document.title,
  heading: document.querySelector("h1")?.textContent,
  summary: document.querySelector("pre")?.textContent,
  kernels: document.getElementById("kernels")?.textContent,
  tooltips: sweep(),
  facts: [...facts],
  first: await after(pointer("pointerleave", 0, 0)),
  zoomed: await after(new WheelEvent("wheel", { clientX: 600, deltaY: -600 })),
  panned: await after(pointer("pointerdown", 900, 300, 1), pointer("pointermove", 300, 300, 1)),
  errors,
};
// This form comes through a dump of the document unchanged.
document.documentElement.textContent = `seen:${new TextEncoder().encode(JSON.stringify(seen))}:`;

export {};
