// Paints one lane on its canvas, in the colours of the style sheet.

/**
 * @typedef {import('./layout.js').Box} Box
 * @typedef {import('./layout.js').Bar} Bar
 * @typedef {import('./lanes.js').Booked} Booked
 * @typedef {object} Scene
 * @property {import('./layout.js').Layout} layout
 * @property {number} pastUntil the pixel up to which no step is to be expected
 * @property {number[]} ticks pixels
 * @property {(window: Booked) => boolean} isChosen
 */

const HATCH_PIXELS = 8;

class Painter {
  /** @param {HTMLCanvasElement} canvas @param {number} size in nodes */
  constructor(canvas, size) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.size = size;
    this.style = getComputedStyle(canvas);
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `12px ${this.style.fontFamily}`;
    /** @type {Record<string, string>} */
    this.colours = {};
  }

  /** @param {string} name @returns {string} */
  colour(name) { return this.colours[name] ??= this.style.getPropertyValue(`--${name}`); }

  /** @param {string} name @returns {CanvasPattern} */
  hatch(name) {
    const tile = Object.assign(document.createElement('canvas'), {width: HATCH_PIXELS, height: HATCH_PIXELS});
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext('2d'));
    pen.fillStyle = this.colour(name);
    for (let at = 0; at < HATCH_PIXELS; at++) pen.fillRect(at, HATCH_PIXELS - 1 - at, 1, 1);
    return /** @type {CanvasPattern} */ (this.pen.createPattern(tile, 'repeat'));
  }

  /** One node of thousands still gets a pixel. @param {Box} box @returns {[number, number, number, number]} */
  rectangle({left, right, low, high}) {
    const top = Math.round((1 - high / this.size) * this.height), bottom = Math.round((1 - low / this.size) * this.height);
    return [left, Math.min(top, this.height - 1), right - left, high > low ? Math.max(bottom - top, 1) : 0];
  }

  /** @param {string | CanvasPattern} ink @param {Box} box */
  fill(ink, box) {
    this.pen.fillStyle = ink;
    this.pen.fillRect(...this.rectangle(box));
  }

  /** @param {Bar} bar @param {boolean} isFirst of its window's @param {boolean} isChosen */
  bar(bar, isFirst, isChosen) {
    const {kind, state} = bar.window, [x, y, width, height] = this.rectangle(bar);
    this.fill(this.colour(kind === 'maintenance' && state !== 'degraded' && state !== 'finished' ? kind : state), bar);
    this.pen.fillStyle = this.colour(isChosen ? 'ink' : 'ground');
    if (height > 4 || isChosen) this.pen.fillRect(x, y, width, isChosen ? 3 : 1);
    if (isFirst && x > 0 && width > 3) this.pen.fillRect(x, y, isChosen ? 3 : 1, height);
  }

  /** @param {Bar} bar */
  label(bar) {
    const [x, y, width, height] = this.rectangle(bar), text = bar.window.name || bar.window.id;
    this.pen.fillStyle = this.colour('ground');
    if (height > 15 && width > 24 && this.pen.measureText(text).width < width - 8) this.pen.fillText(text, x + 5, y + 14);
  }
}

/** @param {Painter} painter @param {Scene} scene */
function paintBars(painter, {layout, isChosen}) {
  /** @type {Map<Booked, Bar>} */
  const widest = new Map();
  for (const bar of layout.bars) {
    const other = widest.get(bar.window);
    painter.bar(bar, !other, isChosen(bar.window));
    if (!other || bar.right - bar.left > other.right - other.left) widest.set(bar.window, bar);
  }
  // Maintenance shows through a reservation that has the same nodes.
  const hatch = painter.hatch('hatch');
  for (const bar of layout.bars) if (bar.window.kind === 'maintenance') painter.fill(hatch, bar);
  for (const bar of widest.values()) painter.label(bar);
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene */
export function paintLane(canvas, scene) {
  const {size, bands} = scene.layout, painter = new Painter(canvas, size);
  /** @param {number} left @param {number} right */
  const wholeHeight = (left, right) => ({left, right, low: 0, high: size});
  painter.fill(painter.colour('unknown'), wholeHeight(0, painter.width));
  painter.fill(painter.hatch('faint'), wholeHeight(0, painter.width));
  painter.fill(painter.colour('past'), wholeHeight(0, scene.pastUntil));
  for (const band of bands) painter.fill(painter.colour(band.use), band);
  for (const x of scene.ticks) painter.fill(painter.colour('grid'), wholeHeight(x, x + 1));
  paintBars(painter, scene);
}
