// The images of one open photo: a frame of the whole, a frame of the zoomed window, and the
// working-size estimate from which both compute their drafts.
import { decodeImage, drawInBox } from "./dom.js";
import { Frame } from "./frame.js";
import { computeReflection } from "./tone.js";

export class Compositor {
  /** The revision of the newest estimate. */
  revision = 0;
  /** The last `layer_window` message, unless a newer estimate or window has replaced it. */
  #refined = null;
  #grid;
  #photoBox;
  #overview = null;
  #detail = null;
  #preview = { reflection: null };
  #terms = null;
  #adjusted = {};
  #queue = Promise.resolve();

  constructor(grid, photoBox) {
    this.#grid = grid;
    this.#photoBox = photoBox;
  }

  get hasImage() {
    return this.#overview !== null;
  }

  get hasEstimate() {
    return this.#preview.reflection !== null;
  }

  /** Return the window that `viewport` needs: a box, with a pixel for each `step` of the photo. */
  getWindow({ visibleBox, zoom }) {
    const step = Math.max(Math.floor(1 / zoom + 1e-6), 1);
    return { box: this.#grid.factor === 1 ? this.#photoBox : visibleBox, step };
  }

  isRefinedAt(viewport) {
    return JSON.stringify(this.#refined?.request) === JSON.stringify(this.getWindow(viewport));
  }

  /** Do now what the next draft of `layer` needs, so that it shows sooner. */
  prepareDraft(layer) {
    if (layer !== "photo") (this.#detail ?? this.#overview).getDraft(layer);
  }

  /** Apply messages in the order of their arrival, although images are decoded asynchronously. */
  receive(message, buffers) {
    const applied = this.#queue.then(() => this.#applyMessage(message, buffers));
    this.#queue = applied.catch(reportError);
    return applied;
  }

  /** Draw `layer` ("photo", "transmission" or "reflection") within `box`, in photo coordinates. */
  drawLayer(context, layer, adjustments, box) {
    const reflection = this.#getReflection(adjustments);
    const frames = this.#detail?.coversBox(box) ? [this.#detail] : [this.#overview, this.#detail];
    for (const frame of frames.filter(Boolean)) {
      const image = frame.renderLayer(layer, reflection, adjustments);
      if (image) drawInBox(context, image, frame.box);
    }
  }

  async #applyMessage(message, buffers) {
    const decodeArrays = () => buffers.map((buffer) => new Int16Array(buffer));
    if (message.type === "preview") {
      this.#preview = { ...message, reflection: decodeArrays()[0] ?? null };
      this.revision = message.revision;
      this.#refined = null;
      if (!buffers.length) for (const frame of [this.#overview, this.#detail]) frame?.clearLayers();
    } else if (message.type === "terms") {
      const [image, reflection, veil, hazeWeights] = decodeArrays();
      this.#terms = { image, reflection, veil, hazeWeights };
      this.#adjusted = {};
    } else if (message.type === "photo_window") {
      const frame = new Frame(message.box, await decodeImage(buffers[0]), this.#grid);
      this.#detail = frame.coversBox(this.#photoBox) ? null : frame;
      if (!this.#detail) this.#overview = frame;
      this.#refined = null;
    } else if (message.revision === this.revision) {
      // Python sends a window's layers after that window's photo, and before the next window's.
      const images = await Promise.all(buffers.map(decodeImage));
      const { reflection, adjustments } = this.#preview;
      const frame = this.#detail ?? this.#overview;
      frame.setLayers(...images, { reflection, stops: adjustments.stops });
      this.#refined = message;
    }
  }

  /** Return the preview's reflection, plus the change that the unsaved slider values make. */
  #getReflection({ strength, haze }) {
    const preview = this.#preview;
    if (!preview.reflection || !this.#terms) return preview.reflection;
    const saved = preview.adjustments;
    if (strength === saved.strength && haze === saved.haze) return preview.reflection;

    if (this.#adjusted.preview !== preview) {
      // The terms leave out inpainting, and may be one stroke older than the preview.
      const residual = computeReflection(
        this.#terms,
        saved,
        new Int16Array(preview.reflection.length),
      );
      for (let index = 0; index < residual.length; index++) {
        residual[index] = preview.reflection[index] - residual[index];
      }
      this.#adjusted = { preview, residual };
    }
    const adjusted = this.#adjusted;
    if (adjusted.strength !== strength || adjusted.haze !== haze) {
      const reflection = computeReflection(this.#terms, { strength, haze }, adjusted.residual);
      Object.assign(adjusted, { strength, haze, reflection });
    }
    return adjusted.reflection;
  }
}
