// A layer that Python rendered, plus the upsampled change of the working-size estimate since.

import { clamp } from "./dom.js";
import { FIXED_POINT_ONE, getEncodingTable, makeDecodingTable } from "./tone.js";

const WEIGHT_BITS = 8;

export class Draft {
  #context;
  #output;
  #linearValues;
  #rowTaps;
  #colTaps;
  #grid;
  #sign;
  #zeros;
  #reference;
  #rendered = {};

  /**
   * `image` (null for black) covers `box`, and was rendered for the estimate `reflection` (null
   * for none) with exposure `stops`. The estimate enters the layer with `sign`.
   */
  constructor({ image, size, maxPixelCount, box, grid, sign, reflection, stops }) {
    const scale = Math.min(Math.sqrt(maxPixelCount / (size.width * size.height)), 1);
    const [width, height] = [Math.ceil(scale * size.width), Math.ceil(scale * size.height)];
    const canvas = new OffscreenCanvas(width, height);
    this.#context = canvas.getContext("2d", { willReadFrequently: true });
    if (image) this.#context.drawImage(image, 0, 0, width, height);
    this.#output = this.#context.getImageData(0, 0, width, height);
    this.#linearValues = decodePixels(this.#output.data, makeDecodingTable(stops, grid.isLinear));
    this.#rowTaps = makeBilinearTaps(box.top, box.bottom, height, grid.factor, grid.rows);
    this.#colTaps = makeBilinearTaps(box.left, box.right, width, grid.factor, grid.cols);
    this.#zeros = new Int16Array(3 * grid.rows * grid.cols);
    this.#reference = reflection ?? this.#zeros;
    this.#grid = grid;
    this.#sign = sign;
  }

  /** Return a canvas with the layer for the estimate `reflection` and exposure `stops`. */
  render(reflection, stops) {
    if (this.#rendered.reflection !== reflection || this.#rendered.stops !== stops) {
      this.#rendered = { reflection, stops };
      this.#drawRows(reflection ?? this.#zeros, getEncodingTable(stops, this.#grid.isLinear));
    }
    return this.#context.canvas;
  }

  #drawRows(reflection, encodingTable) {
    const { width, height, data } = this.#output;
    const pixels = new Int32Array(data.buffer);
    const rowLength = 3 * this.#grid.cols;
    const changes = new Int32Array(rowLength);
    const { indices, weights } = this.#colTaps;
    const [start, stop] = [3 * indices[0], 3 * (indices.at(-1) + 2)];
    const [reference, linearValues] = [this.#reference, this.#linearValues];
    for (let row = 0; row < height; row++) {
      const upper = rowLength * this.#rowTaps.indices[row];
      const lower = upper + rowLength;
      const lowerWeight = this.#sign * this.#rowTaps.weights[row];
      const upperWeight = this.#sign * (1 << WEIGHT_BITS) - lowerWeight;
      for (let index = start; index < stop; index++) {
        const upperChange = reflection[upper + index] - reference[upper + index];
        const lowerChange = reflection[lower + index] - reference[lower + index];
        changes[index] =
          (Math.imul(upperWeight, upperChange) + Math.imul(lowerWeight, lowerChange)) >>
          WEIGHT_BITS;
      }
      encodeRow(
        pixels.subarray(row * width),
        linearValues.subarray(3 * row * width),
        changes,
        indices,
        weights,
        encodingTable,
      );
    }
    this.#context.putImageData(this.#output, 0, 0);
  }
}

/** Write opaque RGBA `pixels` from `linearValues` plus the interpolated `changes`. */
function encodeRow(pixels, linearValues, changes, indices, weights, encodingTable) {
  for (let col = 0; col < indices.length; col++) {
    const tap = 3 * indices[col];
    const weight = weights[col];
    const red = addChange(linearValues[3 * col], changes[tap], changes[tap + 3], weight);
    const green = addChange(linearValues[3 * col + 1], changes[tap + 1], changes[tap + 4], weight);
    const blue = addChange(linearValues[3 * col + 2], changes[tap + 2], changes[tap + 5], weight);
    pixels[col] =
      encodingTable[red] | (encodingTable[green] << 8) | (encodingTable[blue] << 16) | (255 << 24);
  }
}

function addChange(value, leftChange, rightChange, weight) {
  const sum = value + leftChange + (Math.imul(weight, rightChange - leftChange) >> WEIGHT_BITS);
  return sum < 0 ? 0 : sum > FIXED_POINT_ONE ? FIXED_POINT_ONE : sum;
}

function decodePixels(rgbaValues, decodingTable) {
  const linearValues = new Int16Array((3 * rgbaValues.length) / 4);
  for (let index = 0, source = 0; source < rgbaValues.length; index += 3, source += 4) {
    linearValues[index] = decodingTable[rgbaValues[source]];
    linearValues[index + 1] = decodingTable[rgbaValues[source + 1]];
    linearValues[index + 2] = decodingTable[rgbaValues[source + 2]];
  }
  return linearValues;
}

/** For `count` samples of [start, stop): the working pixel before each, and the next's weight. */
function makeBilinearTaps(start, stop, count, factor, workingLength) {
  const positions = new Float32Array(count).map((_, index) =>
    clamp((start + ((index + 0.5) * (stop - start)) / count) / factor - 0.5, 0, workingLength - 1),
  );
  const indices = Int32Array.from(positions, (position) => Math.min(position, workingLength - 2));
  const weights = indices.map((first, index) => (positions[index] - first) * (1 << WEIGHT_BITS));
  return { indices, weights };
}
