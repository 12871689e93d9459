// The large canvas: the image, the marks above it, and the cursor above those.
import { clamp, createDiv, createElement, resetCanvas, setText } from "./dom.js";
import { HIGHLIGHT_COLOUR, MARK_COLOURS, drawMarks, drawOutline, fillStrokes } from "./marks.js";

export const LAYER_LABELS = { photo: "Photo", transmission: "Scene", reflection: "Reflection" };
const MIN_PIXELATED_ZOOM = 4;

export class Stage {
  #editor;
  #canvases = {
    image: createElement("canvas", { className: "rs-image" }),
    marks: createElement("canvas"),
    cursor: createElement("canvas"),
  };
  #drawnInputs = {};
  #splitFraction = 0.5;
  #divider = createDiv(
    "rs-divider",
    createElement("span", {}, "Before"),
    createElement("span", {}, "After"),
  );
  #message = createElement("div", { className: "rs-message", role: "alert" });
  #animationFrame = null;
  #observer;

  constructor(editor) {
    this.#editor = editor;
    this.surface = createDiv("rs-surface", ...Object.values(this.#canvases));
    this.node = createDiv("rs-stage", this.surface, this.#divider, this.#message);
    this.#divider.onpointerdown = ({ pointerId }) => this.#divider.setPointerCapture(pointerId);
    this.#divider.onpointermove = (event) => {
      if (!this.#divider.hasPointerCapture(event.pointerId)) return;
      this.#splitFraction = clamp(this.getScreenPoint(event).x / editor.viewport.width, 0.02, 0.98);
      this.refresh();
    };
    this.#observer = new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || !contentRect.height) return;
      editor.viewport.setSize(contentRect.width, contentRect.height);
      editor.handleViewportChange();
    });
    this.#observer.observe(this.node);
  }

  getScreenPoint({ clientX, clientY }) {
    const { left, top } = this.node.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  refresh() {
    const editor = this.#editor;
    this.node.ariaBusy = String(editor.isUpdating);
    Object.assign(this.node.dataset, { tool: editor.tool, refined: editor.isRefined });
    this.node.classList.toggle("rs-locked", !editor.canEdit);
    this.#divider.hidden = !editor.isSplit;
    this.#divider.style.left = `${100 * this.#splitFraction}%`;
    setText(this.#message, editor.blockingMessage ?? "");
    this.requestDraw();
  }

  requestDraw() {
    this.#animationFrame ??= requestAnimationFrame(() => {
      this.#animationFrame = null;
      this.drawCanvases();
    });
  }

  destroy() {
    this.#observer.disconnect();
    cancelAnimationFrame(this.#animationFrame);
  }

  drawCanvases() {
    const editor = this.#editor;
    const { viewport, compositor, adjustments, gestures } = editor;
    const geometry = [viewport.width, viewport.height, viewport.left, viewport.top, viewport.zoom];
    // A canvas is redrawn only if one of its inputs has changed.
    const drawCanvas = (name, inputs, draw) => {
      const current = [...geometry, ...inputs];
      if (this.#drawnInputs[name]?.every((input, index) => input === current[index])) return;
      this.#drawnInputs[name] = current;
      draw(resetCanvas(this.#canvases[name], viewport.width, viewport.height));
    };
    const imageInputs = [
      compositor,
      editor.imageVersion,
      editor.layer,
      ...Object.values(adjustments),
    ];
    drawCanvas("image", [...imageInputs, editor.isSplit && this.#splitFraction], (context) => {
      if (compositor?.hasImage) this.#drawImage(context);
    });
    const highlight = editor.picker.answer ?? editor.selectedMark;
    drawCanvas("marks", [editor.marks, editor.showsMarks, highlight], (context) => {
      if (editor.showsMarks) drawMarks(context, editor.marks, viewport);
      if (!highlight) return;
      drawMarks(context, [highlight], viewport, { colour: HIGHLIGHT_COLOUR, lineWidth: 2 });
    });
    const strokes = [...editor.unsavedStrokes, ...gestures.activeStrokes];
    const cursorInputs = [gestures.cursor, editor.canEdit, editor.tool, editor.brushWidth];
    drawCanvas("cursor", [...cursorInputs, strokes.length && strokes], (context) => {
      fillStrokes(context, strokes, viewport);
      if (gestures.cursor && editor.canEdit) this.#drawCursor(context, gestures.cursor);
    });
  }

  #drawImage(context) {
    const { viewport, compositor, adjustments, layer, isSplit } = this.#editor;
    const drawLayer = (name, width) => {
      context.save();
      context.beginPath();
      context.rect(0, 0, width, viewport.height);
      context.clip();
      context.translate(viewport.left, viewport.top);
      context.scale(viewport.scale, viewport.scale);
      context.beginPath();
      context.rect(0, 0, viewport.cols, viewport.rows);
      context.clip();
      context.imageSmoothingEnabled = viewport.zoom < MIN_PIXELATED_ZOOM;
      compositor.drawLayer(context, name, adjustments, viewport.visibleBox);
      context.restore();
    };
    drawLayer(layer, viewport.width);
    if (isSplit) drawLayer("photo", Math.round(this.#splitFraction * viewport.width));
  }

  #drawCursor(context, { x, y }) {
    const { tool, brushWidth, viewport } = this.#editor;
    const side = viewport.patchSize * viewport.scale;
    context.beginPath();
    if (tool === "pick") context.rect(x - side / 2, y - side / 2, side, side);
    else context.arc(x, y, tool === "select" ? 2 : brushWidth / 2, 0, 2 * Math.PI);
    drawOutline(context, MARK_COLOURS[tool] ?? MARK_COLOURS.split);
  }
}
