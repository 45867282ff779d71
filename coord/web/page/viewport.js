// The period that the timeline shows, and the moment that the user points at.
import {DAY, HOUR, MINUTE, now} from './time.js';

const SPAN_MIN = HOUR, SPAN_MAX = 400 * DAY;
const REACH = 50 * 365 * DAY;
const NARROW_PIXELS = 700;
const GRAINS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY];

class Viewport {
  span = (innerWidth < NARROW_PIXELS ? 3 : 7) * DAY;
  start = now() - this.span / 20;
  /** In pixels. */
  width = 1;
  /** @type {number | undefined} Without it, the numbers are those of the present. */
  pointer;
  #loaded = {start: 0, end: 0};

  get end() { return this.start + this.span; }

  /** The present, or if that is out of view, the moment that the view was moved to. */
  get restingMoment() { return now() >= this.start && now() < this.end ? now() : Math.round(this.start + this.span / 20); }

  /** A little more than is in view, so that a small move reads nothing. */
  get periodToLoad() {
    const {start, end} = this.#loaded;
    if (start > this.start || end < this.end || end - start > 2 * this.span) this.#loaded = {start: this.start - this.span / 4, end: this.end + this.span / 4};
    return this.#loaded;
  }

  /** @param {number} start */
  moveTo(start) { this.start = Math.min(Math.max(start, now() - REACH), now() + REACH); }

  /** @param {number} moment */
  goTo(moment) {
    this.moveTo(moment - this.span / 20);
    this.pointer = undefined;
  }

  /** Moves it only if the window is out of view. @param {number} start @param {number} end */
  reveal(start, end) {
    if (end <= this.start || start >= this.end) this.goTo(start);
  }

  /** @param {number} share of its width */
  pan(share) { this.moveTo(this.start + share * this.span); }

  /** @param {number} factor @param {number} pivot the moment that stays in place */
  zoom(factor, pivot = this.pointer ?? this.start + this.span / 20) {
    const share = Math.min(Math.max((pivot - this.start) / this.span, 0), 1);
    this.span = Math.min(Math.max(this.span * factor, SPAN_MIN), SPAN_MAX);
    this.moveTo(pivot - share * this.span);
  }

  /** @param {number} pixels @returns {number} the shortest round length that is at least that wide */
  grain(pixels) { return GRAINS.find(length => length / this.span * this.width >= pixels) ?? DAY; }

  /** @param {number} x @param {number} grain @returns {number} */
  momentAt(x, grain) { return Math.round((this.start + x / this.width * this.span) / grain) * grain; }

  /** @param {number} moment @returns {string} its place as a CSS length */
  place(moment) { return `${100 * Math.min(Math.max((moment - this.start) / this.span, 0), 1)}%`; }
}

export const viewport = new Viewport();
