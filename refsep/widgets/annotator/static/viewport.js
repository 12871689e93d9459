// Zoom and pan. In photo coordinates, pixel (row, col) has its centre at x = col + 0.5,
// y = row + 0.5. Screen coordinates are CSS pixels from the top left corner of the stage.
import { clamp } from "./dom.js";

export const MIN_PATCH_SIZE = 8;
const MAX_SCALE = 16;
const PATCH_SCREEN_SIZE = 28;

export class Viewport {
  rows = MIN_PATCH_SIZE;
  cols = MIN_PATCH_SIZE;
  width = 1;
  height = 1;
  scale = 1;
  left = 0;
  top = 0;
  isFitted = true;

  get fitScale() {
    return Math.min(this.width / this.cols, this.height / this.rows);
  }

  /** Device pixels per photo pixel: 1 at 100%. */
  get zoom() {
    return this.scale * window.devicePixelRatio;
  }

  get maxPatchSize() {
    return 2 ** Math.floor(Math.log2(Math.min(this.rows, this.cols)));
  }

  get patchSize() {
    const size = 2 ** Math.round(Math.log2(PATCH_SCREEN_SIZE / this.scale));
    return clamp(size, MIN_PATCH_SIZE, this.maxPatchSize);
  }

  get centre() {
    return { x: this.width / 2, y: this.height / 2 };
  }

  get photoBox() {
    return { top: 0, left: 0, bottom: this.rows, right: this.cols };
  }

  get visibleBox() {
    if (this.isFitted) return this.photoBox;
    const first = this.toPhoto({ x: 0, y: 0 });
    const last = this.toPhoto({ x: this.width, y: this.height });
    return {
      top: Math.max(Math.floor(first.y), 0),
      left: Math.max(Math.floor(first.x), 0),
      bottom: Math.min(Math.ceil(last.y), this.rows),
      right: Math.min(Math.ceil(last.x), this.cols),
    };
  }

  toPhoto({ x, y }) {
    return { x: (x - this.left) / this.scale, y: (y - this.top) / this.scale };
  }

  toScreen({ x, y }) {
    return { x: x * this.scale + this.left, y: y * this.scale + this.top };
  }

  containsPoint({ x, y }) {
    return x >= 0 && y >= 0 && x < this.cols && y < this.rows;
  }

  setPhotoShape(rows, cols) {
    Object.assign(this, { rows, cols });
    this.fitPhoto();
  }

  setSize(width, height) {
    const centre = this.toPhoto(this.centre);
    Object.assign(this, { width, height });
    if (this.isFitted) this.fitPhoto();
    else this.#alignPoint(centre, this.centre);
  }

  fitPhoto() {
    this.scale = this.fitScale;
    this.isFitted = true;
    this.panBy(0, 0);
  }

  /** Set the scale, and keep the photo point under the screen point `anchor` where it is. */
  setScale(scale, anchor = this.centre) {
    const point = this.toPhoto(anchor);
    const minScale = Math.min(this.fitScale, 1 / window.devicePixelRatio);
    this.scale = clamp(scale, minScale, Math.max(MAX_SCALE, this.fitScale));
    this.isFitted = this.scale === this.fitScale;
    this.#alignPoint(point, anchor);
  }

  panBy(dx, dy) {
    // Offsets are whole device pixels, so that nothing is resampled at 100%.
    const ratio = window.devicePixelRatio;
    const constrain = (offset, slack) =>
      Math.round(ratio * (slack >= 0 ? slack / 2 : clamp(offset, slack, 0))) / ratio;
    this.left = constrain(this.left + dx, this.width - this.cols * this.scale);
    this.top = constrain(this.top + dy, this.height - this.rows * this.scale);
  }

  /** Centre the photo point `point` if it is outside the stage. */
  revealPoint(point) {
    const { x, y } = this.toScreen(point);
    if (x < 0 || y < 0 || x > this.width || y > this.height) this.#alignPoint(point, this.centre);
  }

  #alignPoint(photoPoint, screenPoint) {
    const { x, y } = this.toScreen(photoPoint);
    this.panBy(screenPoint.x - x, screenPoint.y - y);
  }
}
