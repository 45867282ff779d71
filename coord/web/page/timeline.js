// Partitions against time, on a canvas. A bar's height is its share of the partition's nodes.

/** @typedef {{id: string, name: string, kind: string, state: string, start: number, end: number, node_counts: Object<string, number>, node_equivalents?: Object<string, number>}} Window */
/** @typedef {{window: Window, low: number, count: number}} Bar */
/** @typedef {{name: string, size: number, bars: Bar[]}} Lane */

const HOUR = 3600e3, DAY = 24 * HOUR, LEFT = 110, TOP = 24, GAP = 8;
const TICKS = [1 / 12, 0.25, 1, 3, 6, 12, 24, 48, 168, 720, 2160, 8760].map(hours => hours * HOUR);

/**
 * Puts each bar into the lowest gap that holds it. Maintenance lies over the others.
 * @param {string} name @param {number} size @param {Window[]} windows by start @returns {Lane}
 */
function stack(name, size, windows) {
  const bars = [];
  let open = [];
  for (const window of windows.filter(window => name in window.node_counts)) {
    const bar = {window, low: 0, count: (window.node_equivalents ?? window.node_counts)[name]};
    open = open.filter(other => other.window.end > window.start).sort((a, b) => a.low - b.low);
    for (const other of open) if (other.low < bar.low + bar.count) bar.low = Math.max(bar.low, other.low + other.count);
    size = Math.max(size, bar.count);
    bar.low = Math.min(bar.low, size - bar.count);
    open.push(bar);
    bars.push(bar);
  }
  return {name, size, bars: bars.sort((a, b) => (a.window.kind === 'maintenance') - (b.window.kind === 'maintenance'))};
}

export class Timeline {
  /** @param {HTMLCanvasElement} canvas @param {() => void} onMove @param {(id: string) => void} onPick */
  constructor(canvas, onMove, onPick) {
    Object.assign(this, {canvas, onMove, lanes: [], selected: '', start: Date.now() - DAY / 2, span: 7 * DAY});
    let dragged = 0;
    canvas.onpointerdown = () => { dragged = 0; };
    canvas.onpointermove = event => {
      if (!event.buttons) return void (canvas.title = this.at(event) ? `${this.at(event).id} ${this.at(event).name}` : '');
      dragged += Math.abs(event.movementX);
      this.pan(-event.movementX / this.width);
    };
    canvas.onclick = event => dragged < 4 && this.at(event) && onPick(this.at(event).id);
    canvas.onwheel = event => {
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 400), Math.max(event.offsetX - LEFT, 0) / this.width);
    };
    canvas.onkeydown = event => {
      const actions = {ArrowLeft: () => this.pan(-0.2), ArrowRight: () => this.pan(0.2), '+': () => this.zoom(0.5), '=': () => this.zoom(0.5),
                       '-': () => this.zoom(2), Home: () => this.goTo(Date.now())};
      if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
      event.preventDefault();
      actions[event.key]();
    };
    addEventListener('resize', () => this.draw());
    matchMedia('(prefers-color-scheme: dark)').onchange = () => this.draw();
  }

  /** @returns {number} */
  get width() { return this.canvas.clientWidth - LEFT; }

  /** @returns {number} */
  get laneHeight() { return Math.max(28, Math.min(96, 400 / this.lanes.length)); }

  /** @param {Map<string, number>} sizes of the partitions @param {Window[]} windows by start */
  show(sizes, windows) {
    this.lanes = [...sizes].map(([name, size]) => stack(name, size, windows)).filter(lane => lane.size);
    this.draw();
  }

  /** @param {number} start */
  moveTo(start) {
    this.start = start;
    this.draw();
    this.onMove();
  }

  /** @param {number} moment */
  goTo(moment) { this.moveTo(moment - this.span / 14); }

  /** @param {number} share of its width */
  pan(share) { this.moveTo(this.start + share * this.span); }

  /** @param {number} factor @param {number} pivot the share of its width that stays in place */
  zoom(factor, pivot = 0.1) {
    const moment = this.start + pivot * this.span;
    this.span = Math.min(Math.max(this.span * factor, HOUR / 2), 3650 * DAY);
    this.moveTo(moment - pivot * this.span);
  }

  /** @param {number} moment @returns {number} */
  x(moment) { return LEFT + Math.min(Math.max((moment - this.start) / this.span, 0), 1) * this.width; }

  /** @param {number} index of the lane @param {Bar} bar @returns {number[]} x, y, width and height */
  box(index, bar) {
    const unit = (this.laneHeight - GAP) / this.lanes[index].size, x = this.x(bar.window.start);
    return [x, TOP + (index + 1) * this.laneHeight - GAP - (bar.low + bar.count) * unit,
            Math.max(this.x(bar.window.end) - x - 1, 1), Math.max(bar.count * unit - 1, 2)];
  }

  /** @param {Window} window @returns {boolean} */
  sees(window) { return window.end > this.start && window.start < this.start + this.span; }

  /** @param {MouseEvent} event @returns {Window | undefined} */
  at({offsetX, offsetY}) {
    const index = Math.floor((offsetY - TOP) / this.laneHeight);
    return this.lanes[index]?.bars.findLast(bar => {
      const [x, y, width, height] = this.box(index, bar);
      return this.sees(bar.window) && offsetX >= x - 1 && offsetX <= x + width + 1 && offsetY >= y && offsetY <= y + height;
    })?.window;
  }

  /** @param {CanvasRenderingContext2D} pen @param {(name: string) => void} ink @param {number} height */
  drawTicks(pen, ink, height) {
    const step = TICKS.find(step => step / this.span * this.width > 90) ?? TICKS.at(-1);
    const midnight = moment => new Date(moment).setHours(0, 0, 0, 0);
    for (let moment = midnight(this.start); moment < this.start + this.span; moment += step) {
      const tick = step >= DAY ? midnight(moment + DAY / 2) : moment;
      if (tick < this.start) continue;
      const format = tick !== midnight(tick) ? {timeStyle: 'short'} : step > 168 * HOUR ? {dateStyle: 'medium'} : {weekday: 'short', day: 'numeric', month: 'short'};
      ink('line');
      pen.fillRect(this.x(tick), 4, 1, height - GAP - 4);
      ink('faint');
      pen.fillText(new Date(tick).toLocaleString([], format), this.x(tick) + 4, 15);
    }
  }

  draw() {
    const {canvas} = this, pen = canvas.getContext('2d'), style = getComputedStyle(canvas), colours = {};
    const ink = name => { pen.fillStyle = colours[name] ??= style.getPropertyValue(`--${name}`); };
    const height = TOP + this.lanes.length * this.laneHeight;
    canvas.style.height = `${height}px`;
    Object.assign(canvas, {width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio});
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '12px system-ui, sans-serif';
    this.lanes.forEach((lane, index) => {
      ink('lane');
      pen.fillRect(LEFT, TOP + index * this.laneHeight, this.width, this.laneHeight - GAP);
      ink('ink');
      pen.fillText(`${lane.name} (${lane.size})`, 0, TOP + (index + 0.5) * this.laneHeight, LEFT - 8);
    });
    this.drawTicks(pen, ink, height);
    this.lanes.forEach((lane, index) => {
      for (const bar of lane.bars.filter(bar => this.sees(bar.window))) {
        const {id, name, kind, state} = bar.window, [x, y, width, tall] = this.box(index, bar), label = name || id;
        ink('ink');
        if (id === this.selected) pen.fillRect(x - 2, y - 2, width + 4, tall + 4);
        ink(kind === 'maintenance' && state !== 'degraded' ? kind : state);
        pen.fillRect(x, y, width, tall);
        ink('on-bar');
        if (width > 24 && tall > 13 && pen.measureText(label).width < width - 6) pen.fillText(label, x + 4, y + 12);
      }
    });
    ink('degraded');
    if (this.sees({start: Date.now(), end: Date.now()})) pen.fillRect(this.x(Date.now()), TOP - 4, 1.5, height - TOP);
  }
}
