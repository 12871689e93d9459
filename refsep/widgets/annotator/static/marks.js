// The geometry of marks. A mark has an `id`, a `kind`, and either a patch's `box` and `location`
// or a stroke's `points` and `radius`.
import { clamp, resetCanvas } from "./dom.js";

export const MARK_COLOURS = {
  reflection: "#ff8a1f",
  transmission: "#35a7ff",
  clear: "#2fdc8f",
  inpaint: "#e27bff",
  split: "#ffffff",
  undecided: "#8c8c8c",
};
export const HIGHLIGHT_COLOUR = "#ffe600";
const MIN_STROKE_SCREEN_WIDTH = 3;
const PAINT_OPACITY = 0.4;

const strokeCanvas = document.createElement("canvas");

export function getMarkCentre({ box, points }) {
  if (box) return { x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2 };
  const [row, col] = points[points.length >> 1];
  return { x: col + 0.5, y: row + 0.5 };
}

/** Return the narrowest mark within `tolerance` of the photo point `point`, if there is one. */
export function findMark(marks, point, tolerance = 0) {
  const getWidth = ({ box, radius }) => (box ? box.right - box.left : 2 * radius);
  return marks
    .filter((mark) => computeDistance(mark, point) <= tolerance)
    .reverse()
    .sort((first, second) => getWidth(first) - getWidth(second))[0];
}

/** Return the parts of the polyline `points` that lie inside the photo, as lists of [row, col]. */
export function clipPolyline(points, rows, cols) {
  const toRowCol = (start, end, fraction) =>
    [
      [start.y + fraction * (end.y - start.y), rows],
      [start.x + fraction * (end.x - start.x), cols],
    ].map(([value, length]) => Math.round(10 * clamp(value - 0.5, 0, length - 1)) / 10);
  const paths = [];
  let isInside = false;
  points.forEach((end, index) => {
    const start = points[Math.max(index - 1, 0)];
    const [entry, exit] = clipSegment(start, end, rows, cols);
    if (entry <= exit) {
      if (!isInside) paths.push(index ? [toRowCol(start, end, entry)] : []);
      paths.at(-1).push(toRowCol(start, end, exit));
    }
    isInside = entry <= exit && exit === 1;
  });
  return paths;
}

/** Draw `marks` on a context that is measured in screen pixels. */
export function drawMarks(context, marks, viewport, style = {}) {
  const { colour, lineWidth = 1.25 } = style;
  const strokes = marks.filter((mark) => mark.points);
  for (const [kind, group] of Map.groupBy(strokes, (mark) => mark.kind)) {
    outlineStrokes(context, group, viewport, colour ?? MARK_COLOURS[kind], lineWidth);
  }
  for (const { box, kind } of marks.filter((mark) => mark.box)) {
    const { x, y } = viewport.toScreen({ x: box.left, y: box.top });
    const side = (box.right - box.left) * viewport.scale;
    context.beginPath();
    context.rect(x, y, side, side);
    drawOutline(context, colour ?? MARK_COLOURS[kind], lineWidth);
  }
}

/** Stroke the current path so that it is visible on light and dark backgrounds. */
export function drawOutline(context, colour, lineWidth = 1.25) {
  Object.assign(context, { strokeStyle: "#0009", lineWidth: lineWidth + 2 });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth });
  context.stroke();
}

/** Draw `strokes` as translucent paint, which is cheap enough for every frame of a drag. */
export function fillStrokes(context, strokes, viewport) {
  context.save();
  context.globalAlpha = PAINT_OPACITY;
  for (const stroke of strokes)
    traceStroke(context, stroke, viewport, MARK_COLOURS[stroke.kind], 0);
  context.restore();
}

// The strokes are filled and then hollowed out, which leaves one outline around their union.
function outlineStrokes(target, strokes, viewport, colour, lineWidth) {
  const context = resetCanvas(strokeCanvas, viewport.width, viewport.height);
  for (const [operation, extraWidth] of [
    ["source-over", lineWidth],
    ["destination-out", -lineWidth],
  ]) {
    context.globalCompositeOperation = operation;
    for (const stroke of strokes) traceStroke(context, stroke, viewport, colour, extraWidth);
  }
  target.drawImage(strokeCanvas, 0, 0, viewport.width, viewport.height);
}

function traceStroke(context, { points, radius }, viewport, strokeStyle, extraWidth) {
  const lineWidth = Math.max(2 * radius * viewport.scale, MIN_STROKE_SCREEN_WIDTH) + extraWidth;
  Object.assign(context, { lineCap: "round", lineJoin: "round", lineWidth, strokeStyle });
  context.beginPath();
  for (const [row, col] of points) {
    const { x, y } = viewport.toScreen({ x: col + 0.5, y: row + 0.5 });
    context.lineTo(x, y);
    // Browsers omit a path of zero length.
    if (points.length === 1) context.lineTo(x + 0.01, y);
  }
  context.stroke();
}

/** Liang-Barsky clipping: the fractions of the segment at which it enters and exits the photo. */
function clipSegment(start, end, rows, cols) {
  let [entry, exit] = [0, 1];
  for (const [origin, delta, length] of [
    [start.x, end.x - start.x, cols],
    [start.y, end.y - start.y, rows],
  ]) {
    if (delta !== 0) {
      const crossings = [-origin / delta, (length - origin) / delta];
      entry = Math.max(entry, Math.min(...crossings));
      exit = Math.min(exit, Math.max(...crossings));
    } else if (origin < 0 || origin > length) {
      return [1, 0];
    }
  }
  return [entry, exit];
}

function computeDistance({ box, points, radius }, { x, y }) {
  if (box) return Math.hypot(x - clamp(x, box.left, box.right), y - clamp(y, box.top, box.bottom));
  const distance = points.reduce((minimum, [endRow, endCol], index) => {
    const [startRow, startCol] = points[Math.max(index - 1, 0)];
    const [dy, dx] = [endRow - startRow, endCol - startCol];
    const [rowOffset, colOffset] = [y - 0.5 - startRow, x - 0.5 - startCol];
    const fraction = clamp((rowOffset * dy + colOffset * dx) / (dy ** 2 + dx ** 2 || 1), 0, 1);
    return Math.min(minimum, Math.hypot(rowOffset - fraction * dy, colOffset - fraction * dx));
  }, Infinity);
  return distance - radius;
}
