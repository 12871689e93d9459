// All candidates' 8×8 tiles in one image: a row for each candidate and a column for each layer.
// A canvas for each tile would take longer to show than the candidates take to compute.
import { createElement } from "./dom.js";

const TILE_SIZE = 8;
const CELL_SIZE = TILE_SIZE + 2; // The padding keeps interpolation from mixing adjacent tiles.

export class SpriteSheet {
  static #objectUrls = new FinalizationRegistry((url) => URL.revokeObjectURL(url));
  #image = new Image();

  static async decode(buffer) {
    const sheet = new SpriteSheet();
    sheet.#image.src = URL.createObjectURL(new Blob([buffer], { type: "image/png" }));
    SpriteSheet.#objectUrls.register(sheet, sheet.#image.src);
    await sheet.#image.decode();
    return sheet;
  }

  /** Create an element that shows one tile at the size that the style sheet gives it. */
  createTile(row, column) {
    const { src, width, height } = this.#image;
    const getOffset = (index, length) =>
      `${(100 * (index * CELL_SIZE + 1)) / (length - TILE_SIZE)}%`;
    const position = `${getOffset(column, width)} ${getOffset(row, height)}`;
    const size = `${(100 * width) / TILE_SIZE}% ${(100 * height) / TILE_SIZE}%`;
    const style = `background: url(${src}) ${position} / ${size}`;
    return createElement("span", { className: "rs-tile", style });
  }

  drawTile(context, row, column, { top, left, bottom, right }) {
    const source = [column * CELL_SIZE + 1, row * CELL_SIZE + 1, TILE_SIZE, TILE_SIZE];
    context.drawImage(this.#image, ...source, left, top, right - left, bottom - top);
  }
}
