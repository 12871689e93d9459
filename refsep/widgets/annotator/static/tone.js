// The per-pixel formulas that the sliders need at every frame. They repeat `render_transmission`
// and `AdjustmentTerms` of the library, and a browser test compares the two.

const KNEE = 0.5;
const BISECTION_STEP_COUNT = 16;
/** Linear values are int16 multiples of 1 / `FIXED_POINT_ONE`, as `encode_array` sends them. */
const FIXED_POINT_BITS = 13;
export const FIXED_POINT_ONE = 1 << FIXED_POINT_BITS;

function applyExposure(value, gain) {
  const exposed = gain * value;
  if (gain <= 1 || exposed <= KNEE) return exposed;
  const excess = (exposed - KNEE) / (1 - KNEE);
  const white = (gain - KNEE) / (1 - KNEE);
  return KNEE + ((1 - KNEE) * excess * (1 + excess / white ** 2)) / (1 + excess);
}

function encodeForDisplay(value, gain, isLinear) {
  const exposed = applyExposure(value, gain);
  if (isLinear) return 255 * exposed;
  return 255 * (exposed <= 0.0031308 ? 12.92 * exposed : 1.055 * exposed ** (1 / 2.4) - 0.055);
}

let lastEncoding = {};

/** Map fixed-point linear values from 0 to 1 to 8-bit display values. */
export function getEncodingTable(stops, isLinear) {
  if (lastEncoding.stops !== stops || lastEncoding.isLinear !== isLinear) {
    const gain = 2 ** stops;
    const table = new Uint8ClampedArray(FIXED_POINT_ONE + 1).map((_, index) =>
      encodeForDisplay(index / FIXED_POINT_ONE, gain, isLinear),
    );
    lastEncoding = { stops, isLinear, table };
  }
  return lastEncoding.table;
}

/** Map 8-bit display values that were rendered with `stops` back to fixed-point linear values. */
export function makeDecodingTable(stops, isLinear) {
  const gain = 2 ** stops;
  return new Int16Array(256).map((_, displayValue) => {
    let [low, high] = [0, 1];
    for (let step = 0; step < BISECTION_STEP_COUNT; step++) {
      const middle = (low + high) / 2;
      if (encodeForDisplay(middle, gain, isLinear) < displayValue) low = middle;
      else high = middle;
    }
    return Math.round(high * FIXED_POINT_ONE);
  });
}

/**
 * Return `offsets` plus the reflection for `strength` and `haze`, in fixed point. All arrays but
 * `hazeWeights` have three channels.
 */
export function computeReflection(terms, { strength, haze }, offsets) {
  const { image, reflection, veil, hazeWeights } = terms;
  const gain = Math.round(strength * FIXED_POINT_ONE);
  const level = Math.round(haze * FIXED_POINT_ONE);
  const result = new Int16Array(image.length);
  for (let pixel = 0, index = 0; pixel < hazeWeights.length; pixel++) {
    const weight = hazeWeights[pixel];
    for (const stop = index + 3; index < stop; index++) {
      const floor = Math.imul(-gain, veil[index]) >> FIXED_POINT_BITS;
      const hazeTerm = Math.imul(weight, level > floor ? level : floor);
      const value = (Math.imul(gain, reflection[index]) + hazeTerm) >> FIXED_POINT_BITS;
      const limit = image[index];
      result[index] = offsets[index] + (value < 0 || limit < 0 ? 0 : value > limit ? limit : value);
    }
  }
  return result;
}
