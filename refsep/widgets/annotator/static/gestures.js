// Mouse, pen and touch input on the stage.
import { clamp } from "./dom.js";
import { clipPolyline } from "./marks.js";

const MAX_CLICK_DISTANCE = 4;
const MIN_POINT_SPACING = 2;
const CURSOR_STEP = 12;
const WHEEL_PIXELS_PER_DOUBLING = 300;
const PINCH_WHEEL_GAIN = 3;
const MAX_WHEEL_DELTA = 150;
const WHEEL_LINE_HEIGHT = 33;

function measureDistance(first, second) {
  return Math.hypot(first.x - second.x, first.y - second.y);
}

export class Gestures {
  /** The screen point of the hovering pointer or the keyboard cursor, or null. */
  cursor = null;
  isSpaceHeld = false;
  #editor;
  #stage;
  /** The screen points of the pointers that are down, by pointer id. */
  #pointers = new Map();
  /** `mode` is "paint", "pan", "pinch" or "cancelled"; null while no pointer is down. */
  #gesture = null;

  constructor(editor, stage) {
    this.#editor = editor;
    this.#stage = stage;
    const { surface } = stage;
    surface.onpointerdown = (event) => this.#handlePointerDown(event);
    surface.onpointermove = (event) => this.#handlePointerMove(event);
    surface.onpointerup = surface.onpointercancel = (event) => this.#handlePointerUp(event);
    surface.onpointerleave = () => this.#setCursor(null);
    surface.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
  }

  /** The stroke being painted, as one mark for each part inside the photo. */
  get activeStrokes() {
    return this.#gesture?.mode === "paint" ? this.#makeStrokes(this.#gesture) : [];
  }

  /** Save the stroke being painted, and ignore the rest of the gesture. */
  commitStroke() {
    const strokes = this.activeStrokes;
    this.cancelGesture();
    this.#editor.addStrokes(strokes);
  }

  cancelGesture() {
    if (this.#gesture) this.#gesture.mode = "cancelled";
  }

  moveCursor(dx, dy) {
    const { viewport } = this.#editor;
    const { x, y } = this.cursor ?? viewport.centre;
    this.#setCursor({
      x: clamp(x + dx * CURSOR_STEP, 0, viewport.width),
      y: clamp(y + dy * CURSOR_STEP, 0, viewport.height),
    });
  }

  clickAtCursor() {
    const editor = this.#editor;
    const point = this.cursor ?? editor.viewport.centre;
    if (editor.brush) editor.addStrokes(this.#makeStrokes(this.#startStroke(point)));
    else editor.handleClick(point);
  }

  #startStroke(screenPoint) {
    const { brush, brushRadius, viewport } = this.#editor;
    return { kind: brush, radius: brushRadius, points: [viewport.toPhoto(screenPoint)] };
  }

  #makeStrokes({ kind, radius, points }) {
    const { rows, cols } = this.#editor.viewport;
    return clipPolyline(points, rows, cols).map((path) => ({ kind, radius, points: path }));
  }

  #setCursor(point) {
    this.cursor = point;
    this.#stage.requestDraw();
  }

  #handlePointerDown(event) {
    const { pointerId, pointerType, button } = event;
    if (button > 1) return;
    if (this.#gesture && pointerType === "pen") {
      this.#pointers.clear(); // The palm touched the screen before the pen did.
      this.#gesture = null;
    }
    const isSecondFinger = pointerType === "touch" && this.#gesture?.pointerType === "touch";
    if (this.#gesture && !isSecondFinger) return;
    event.preventDefault();
    const editor = this.#editor;
    const point = this.#stage.getScreenPoint(event);
    this.#stage.surface.setPointerCapture(pointerId);
    this.#pointers.set(pointerId, point);
    const isPanForced = button === 1 || this.isSpaceHeld;
    if (isSecondFinger) {
      this.#gesture = { pointerType, mode: "pinch" };
    } else if (isPanForced || !editor.brush) {
      this.#gesture = { pointerType, mode: "pan", clickPoint: isPanForced ? null : point };
    } else if (editor.canEdit) {
      this.#gesture = { pointerType, mode: "paint", ...this.#startStroke(point) };
      editor.prepareStroke();
    } else {
      this.#gesture = { pointerType, mode: "cancelled" };
    }
    this.#stage.requestDraw();
  }

  #handlePointerMove(event) {
    const point = this.#stage.getScreenPoint(event);
    this.#setCursor(event.pointerType === "touch" ? null : point);
    const previous = this.#pointers.get(event.pointerId);
    if (!previous) return;
    const [other] = this.#pointers.values().filter((position) => position !== previous);
    this.#pointers.set(event.pointerId, point);
    const gesture = this.#gesture;
    const { viewport } = this.#editor;
    if (gesture.mode === "paint") {
      // Safari has no coalesced events, and a synthetic event has an empty list of them.
      const samples = [...(event.getCoalescedEvents?.() ?? []), event];
      for (const sample of samples) this.#extendStroke(this.#stage.getScreenPoint(sample));
    } else if (gesture.mode === "pinch" && other) {
      const ratio = measureDistance(point, other) / (measureDistance(previous, other) || 1);
      const midpoint = { x: (previous.x + other.x) / 2, y: (previous.y + other.y) / 2 };
      viewport.setScale(viewport.scale * ratio, midpoint);
      viewport.panBy((point.x - previous.x) / 2, (point.y - previous.y) / 2);
      this.#editor.handleViewportChange();
    } else if (gesture.mode === "pan") {
      const origin = gesture.clickPoint ?? previous;
      if (gesture.clickPoint && measureDistance(point, origin) <= MAX_CLICK_DISTANCE) return;
      gesture.clickPoint = null;
      viewport.panBy(point.x - origin.x, point.y - origin.y);
      this.#editor.handleViewportChange();
    }
  }

  #extendStroke(screenPoint) {
    const { viewport } = this.#editor;
    const { points } = this.#gesture;
    if (measureDistance(viewport.toScreen(points.at(-1)), screenPoint) >= MIN_POINT_SPACING) {
      points.push(viewport.toPhoto(screenPoint));
    }
  }

  #handlePointerUp({ pointerId, type }) {
    if (!this.#pointers.delete(pointerId)) return;
    const { mode, clickPoint } = this.#gesture;
    if (type === "pointerup" && mode === "paint") this.commitStroke();
    if (type === "pointerup" && mode === "pan" && clickPoint) this.#editor.handleClick(clickPoint);
    if (this.#pointers.size) return;
    this.#gesture = null;
    this.#editor.resumeRefinement();
    this.#stage.requestDraw();
  }

  #handleWheel(event) {
    // Inside a notebook the plain wheel scrolls the page. A touchpad's pinch sets `ctrlKey`.
    const isPinch = event.ctrlKey || event.metaKey;
    if (!isPinch && !this.#editor.fillsWindow) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_LINE_HEIGHT : 1);
    const delta = clamp(
      pixels * (isPinch ? PINCH_WHEEL_GAIN : 1),
      -MAX_WHEEL_DELTA,
      MAX_WHEEL_DELTA,
    );
    this.#editor.zoomBy(
      2 ** (-delta / WHEEL_PIXELS_PER_DOUBLING),
      this.#stage.getScreenPoint(event),
    );
  }
}
