// A window of the photo and its layers at screen resolution.
import { Draft } from "./draft.js";

// A draft takes about 20 ns a pixel, and a moving slider needs one within a frame.
const MAX_DRAFT_PIXELS = 800_000;
const MAX_LIVE_DRAFT_PIXELS = 250_000;

/**
 * Python renders the layers for one reflection estimate and one exposure. For any other, the
 * frame shows a draft. So an edit shows without a new window, and keeps the fine detail.
 */
export class Frame {
  #images;
  #reference;
  #drafts;
  #grid;

  /** `grid` has the working size's `rows` and `cols`, its `factor`, and `isLinear`. */
  constructor(box, photoImage, grid) {
    this.box = box;
    this.#images = { photo: photoImage };
    this.#grid = grid;
    this.clearLayers();
  }

  coversBox({ top, left, bottom, right }) {
    const { box } = this;
    return box.top <= top && box.left <= left && box.bottom >= bottom && box.right >= right;
  }

  /** Without an estimate, the whole photo is scene. */
  clearLayers() {
    this.setLayers(this.#images.photo, null, { reflection: null, stops: 0 });
  }

  setLayers(transmission, reflection, reference) {
    Object.assign(this.#images, { transmission, reflection });
    this.#reference = reference;
    this.#drafts = {};
  }

  /** Return `layer` for the working-size estimate `reflection` (or null) and exposure `stops`. */
  renderLayer(layer, reflection, { stops, isLive }) {
    const isScene = layer === "transmission";
    const isExposureCurrent = !isScene || stops === this.#reference.stops;
    if (layer === "photo" || (reflection === this.#reference.reflection && isExposureCurrent)) {
      return this.#images[layer];
    }
    return this.getDraft(layer, isLive).render(reflection, isScene ? stops : 0);
  }

  getDraft(layer, isLive = false) {
    const isScene = layer === "transmission";
    return (this.#drafts[`${layer} ${isLive}`] ??= new Draft({
      image: this.#images[layer],
      size: this.#images.photo,
      maxPixelCount: isLive ? MAX_LIVE_DRAFT_PIXELS : MAX_DRAFT_PIXELS,
      box: this.box,
      grid: this.#grid,
      sign: isScene ? -1 : 1,
      reflection: this.#reference.reflection,
      stops: isScene ? this.#reference.stops : 0,
    }));
  }
}
