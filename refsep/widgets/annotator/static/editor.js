// One view of a workspace. Python owns the annotations: the view sends an edit that names its
// photo and mark, and shows the document that comes back. The view owns the tool, the selection,
// the viewport and the picker.
import { Compositor } from "./compositor.js";
import { Connection } from "./connection.js";
import { Dialogs } from "./dialogs.js";
import { clamp, createDiv, createElement } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";
import { Gestures } from "./gestures.js";
import { Keyboard } from "./keyboard.js";
import { MARK_COLOURS, findMark, getMarkCentre } from "./marks.js";
import { ADJUSTMENTS, MAX_BRUSH_WIDTH, MIN_BRUSH_WIDTH, Panel } from "./panel.js";
import { Picker, SINGLE_LAYER_INDICES } from "./picker.js";
import { Stage } from "./stage.js";
import { StatusBar, Toolbar } from "./toolbar.js";
import { Viewport } from "./viewport.js";

const VIEWPORT_DEBOUNCE_MS = 80;
const SELECTION_TOLERANCE = 4;
const NO_MARKS = [];
const UNRESPONSIVE_MESSAGE = "Python is busy or disconnected. Editing is paused until it answers.";

export class Editor {
  workspace = { photos: [] };
  photoId = null;
  /** The last `document` message and the images of the open photo; null while it loads. */
  document = null;
  compositor = null;
  imageVersion = 0;
  openError = null;
  tool = "reflection";
  brushWidth = 40;
  layer = "transmission";
  isSplit = false;
  showsMarks = true;
  unsavedStrokes = [];
  hasFailedEdit = false;
  notice = null;
  separationProgress = 0;
  exportProgress = null;
  viewport = new Viewport();
  #host;
  /** Counts the photos opened, so that late messages about an earlier one are dropped. */
  #session = 0;
  #selectedId = null;
  #unsavedAdjustments = new Map();
  #viewportTimeout = null;
  #isRefinementPaused = false;

  /** `host` has `transmit`, `isEmbedded`, `disconnectedMessage`, and optionally `photoId` and `onOpen`. */
  constructor(host) {
    this.#host = host;
    this.isEmbedded = host.isEmbedded;
    this.connection = new Connection(host.transmit, () => this.#handleConnectionChange());
    this.node = createElement("div", { className: "rs-annotator", tabIndex: 0 });
    this.stage = new Stage(this);
    this.gestures = new Gestures(this, this.stage);
    this.keyboard = new Keyboard(this);
    this.picker = new Picker(this);
    this.panel = new Panel(this);
    this.toolbar = new Toolbar(this);
    this.statusBar = new StatusBar(this);
    this.filmstrip = new Filmstrip(this);
    this.dialogs = new Dialogs(this);
    this.node.append(
      this.toolbar.node,
      createDiv(
        "rs-main",
        this.stage.node,
        createDiv("rs-side", this.panel.node, this.picker.node),
      ),
      this.filmstrip.node,
      this.statusBar.node,
      this.dialogs.node,
    );
    this.node.addEventListener("pointerenter", () => this.pollForChanges());
    this.refresh();
  }

  get photoName() {
    return this.workspace.photos.find(({ id }) => id === this.photoId)?.name;
  }

  get marks() {
    return this.document?.marks ?? NO_MARKS;
  }

  get selectedMark() {
    return this.marks.find(({ id }) => id === this.#selectedId);
  }

  /** The sliders' values. They are `isLive` while one of them is not saved yet. */
  get adjustments() {
    const getValue = (name) =>
      this.#unsavedAdjustments.get(name)?.value ??
      this.document?.adjustments[name] ??
      ADJUSTMENTS[name].neutral;
    return {
      strength: getValue("strength"),
      stops: getValue("stops"),
      haze: getValue("haze"),
      isLive: this.#unsavedAdjustments.size > 0,
    };
  }

  get brush() {
    return this.tool in MARK_COLOURS ? this.tool : null;
  }

  get brushRadius() {
    return Math.round((5 * this.brushWidth) / this.viewport.scale) / 10;
  }

  get canEdit() {
    return this.connection.status === "connected" && Boolean(this.compositor?.hasImage);
  }

  get fillsWindow() {
    return !this.isEmbedded || Boolean(this.node.popover);
  }

  /** Whether the image is behind the last edit. */
  get isUpdating() {
    if (this.openError || this.connection.status === "disconnected") return false;
    const { compositor, connection } = this;
    return (
      !compositor?.hasImage ||
      connection.hasUnsavedEdits ||
      compositor.revision < this.document.revision
    );
  }

  /** Whether the image is Python's rendering of the visible window, and not a draft. */
  get isRefined() {
    if (!this.compositor || this.isUpdating || this.#viewportTimeout !== null) return false;
    return this.compositor.isRefinedAt(this.viewport) && this.#unsavedAdjustments.size === 0;
  }

  /** Why the stage takes no strokes, if it does not. */
  get blockingMessage() {
    const { status, hasUnsavedEdits } = this.connection;
    if (status !== "connected") {
      const message =
        status === "disconnected" ? this.#host.disconnectedMessage : UNRESPONSIVE_MESSAGE;
      return hasUnsavedEdits ? `${message} The last change is not saved.` : message;
    }
    return this.openError ?? (this.canEdit ? null : `Opening ${this.photoName ?? "the photo"}…`);
  }

  refresh() {
    for (const part of [this.stage, this.panel, this.toolbar, this.statusBar, this.filmstrip]) {
      part.refresh();
    }
    this.keyboard.drainQueue();
  }

  destroy() {
    this.connection.close();
    this.stage.destroy();
    this.filmstrip.destroy();
    clearTimeout(this.#viewportTimeout);
  }

  // Messages

  sendRequest(message, { isEdit = false, onAck = null } = {}) {
    this.notice = null;
    const handleAck = (error) => {
      if (isEdit) this.hasFailedEdit = Boolean(error);
      if (error) this.showNotice(isEdit ? `Not saved: ${error}` : error, true);
      onAck?.(error);
    };
    this.connection.send({ photo: this.photoId, ...message }, { isEdit, onAck: handleAck });
    this.refresh();
  }

  sendEdit(message, onAck = null) {
    if (this.document) this.sendRequest(message, { isEdit: true, onAck });
  }

  /** Detect a dead connection, and changes that another program made to the files. */
  pollForChanges() {
    if (this.connection.isIdle) this.connection.send({ type: "poll" });
  }

  async receive(message, buffers) {
    if ("session" in message && message.session !== this.#session) return;
    switch (message.type) {
      case "ack":
        this.connection.acknowledge(message);
        break;
      case "formats":
        this.panel.setFormats(message.formats);
        break;
      case "workspace":
        this.#setWorkspace(message);
        break;
      case "navigate":
        this.openPhoto(message.photo, { reload: true });
        break;
      case "document":
        this.#setDocument(message);
        break;
      case "open_failed":
        this.openError = message.error;
        break;
      case "separating":
        this.separationProgress = message.fraction;
        break;
      case "preview":
      case "terms":
      case "photo_window":
      case "layer_window":
        await this.compositor.receive(message, buffers);
        this.imageVersion++;
        // A draft takes about a frame to compute, so it does not wait for the next one.
        if (message.type === "preview") this.stage.drawCanvases();
        break;
      case "candidates":
        await this.picker.receive(message, buffers);
        break;
      case "thumbnail":
        return this.filmstrip.showThumbnail(message, buffers);
      case "photo_status":
        return this.filmstrip.showStatus(message);
      case "exporting":
        this.exportProgress = message.progress;
        break;
      case "directory":
        this.dialogs.showDirectory(message);
        break;
      case "notice":
        this.notice = message;
        break;
    }
    this.refresh();
  }

  showNotice(text, isError) {
    this.notice = { text, isError };
  }

  #setWorkspace(workspace) {
    this.workspace = workspace;
    this.panel.setMethods(workspace.methods);
    this.filmstrip.setPhotos(workspace.photos);
    if (this.photoId !== null) return;
    const isKnown = workspace.photos.some(({ id }) => id === this.#host.photoId);
    this.openPhoto(isKnown ? this.#host.photoId : workspace.currentPhoto);
  }

  #setDocument(state) {
    const isFirst = this.document === null;
    if (state.revision !== this.document?.revision) this.separationProgress = 0;
    this.document = state;
    if (!isFirst) return;
    this.viewport.setPhotoShape(state.rows, state.cols);
    this.compositor = new Compositor(state.grid, this.viewport.photoBox);
    this.#sendViewport();
  }

  #handleConnectionChange() {
    this.picker.close();
    if (this.connection.status === "disconnected") {
      this.gestures.cancelGesture();
      this.unsavedStrokes = [];
      this.#unsavedAdjustments.clear();
      this.exportProgress = null;
    }
    this.refresh();
  }

  // Photos

  openPhoto(photoId, { reload = false } = {}) {
    if (photoId === this.photoId && !reload && !this.openError) return;
    if (this.connection.status === "disconnected") return;
    this.gestures.commitStroke();
    this.picker.close();
    this.photoId = photoId;
    this.document = this.compositor = this.openError = this.#selectedId = null;
    this.unsavedStrokes = [];
    this.hasFailedEdit = false;
    this.#unsavedAdjustments.clear();
    this.#host.onOpen?.(photoId, this.photoName);
    this.sendRequest({ type: "open", session: ++this.#session });
  }

  openAdjacentPhoto(direction) {
    const { photos } = this.workspace;
    const photo = photos[photos.findIndex(({ id }) => id === this.photoId) + direction];
    if (photo) this.openPhoto(photo.id);
  }

  exportPhotos(photos, flags = {}) {
    this.sendRequest({ type: "export", photos, options: this.panel.exportOptions, ...flags });
  }

  setMethod(method) {
    this.workspace.method = method;
    this.sendRequest({ type: "set_method", method }, { isEdit: true });
  }

  selectNextMethod() {
    const { methods, method } = this.workspace;
    this.setMethod(methods[(methods.indexOf(method) + 1) % methods.length]);
  }

  // Display

  showLayer(layer) {
    this.layer = layer;
    if (layer === "photo") this.isSplit = false;
    this.refresh();
  }

  toggleSplit() {
    this.isSplit = !this.isSplit;
    this.showLayer("transmission");
  }

  toggleMarks() {
    this.showsMarks = !this.showsMarks;
    this.refresh();
  }

  /** A popover escapes the notebook's cell and, unlike full screen, leaves Esc to the picker. */
  toggleExpanded() {
    if (!this.isEmbedded) return;
    this.node.popover = this.node.popover ? null : "manual";
    if (this.node.popover) this.node.showPopover();
    this.keyboard.takeFocus();
  }

  zoomBy(factor, anchor = this.gestures.cursor ?? undefined) {
    if (!this.compositor?.hasImage) return;
    this.viewport.setScale(this.viewport.scale * factor, anchor);
    this.handleViewportChange();
  }

  fitPhoto() {
    this.viewport.fitPhoto();
    this.handleViewportChange();
  }

  revealPoint(point) {
    this.viewport.revealPoint(point);
    this.handleViewportChange();
  }

  handleViewportChange() {
    clearTimeout(this.#viewportTimeout);
    this.#viewportTimeout = setTimeout(() => {
      this.#viewportTimeout = null;
      this.#sendViewport();
      this.refresh();
    }, VIEWPORT_DEBOUNCE_MS);
    this.refresh();
  }

  #sendViewport() {
    if (!this.compositor) return;
    const request = this.compositor.getWindow(this.viewport);
    this.connection.send({ type: "set_window", session: this.#session, request });
  }

  // Tools

  /** Select a tool. A brush applies to the open picker or the selected stroke, if there is one. */
  setTool(tool) {
    if (this.picker.isOpen && tool in SINGLE_LAYER_INDICES) {
      this.picker.chooseCandidate(SINGLE_LAYER_INDICES[tool]);
    } else if (this.selectedMark?.points && tool in MARK_COLOURS) {
      this.editSelectedMark({ type: "update_stroke", brush: tool });
    } else {
      this.tool = tool;
      this.picker.close();
      this.selectMark(null);
    }
  }

  setBrushWidth(width, { isFinal = true } = {}) {
    this.brushWidth = clamp(width, MIN_BRUSH_WIDTH, MAX_BRUSH_WIDTH);
    if (isFinal && this.selectedMark?.points) {
      this.editSelectedMark({ type: "update_stroke", radius: this.brushRadius });
    }
    this.refresh();
  }

  /** Shorten the time to the preview of the stroke that is starting. */
  prepareStroke() {
    this.picker.close();
    this.selectMark(null);
    this.compositor.prepareDraft(this.layer);
    this.#isRefinementPaused = !this.isRefined;
    if (this.#isRefinementPaused) this.connection.send({ type: "pause_refinement" });
  }

  resumeRefinement() {
    if (this.#isRefinementPaused) this.#sendViewport();
    this.#isRefinementPaused = false;
  }

  addStrokes(strokes) {
    if (!strokes.length) return;
    const [{ kind: brush, radius }] = strokes;
    this.unsavedStrokes = [...this.unsavedStrokes, ...strokes];
    const paths = strokes.map(({ points }) => points);
    this.sendEdit({ type: "add_strokes", brush, radius, paths }, () => {
      this.unsavedStrokes = this.unsavedStrokes.filter((stroke) => !strokes.includes(stroke));
    });
  }

  previewAdjustment(name, value) {
    if (this.canEdit) this.#unsavedAdjustments.set(name, { value });
    this.refresh();
  }

  /** Save a slider's value; null means that it has not changed. Steps are undone together. */
  commitAdjustment(name, value, isStep) {
    const unsaved = this.#unsavedAdjustments.get(name);
    const forgetValue = () => {
      if (this.#unsavedAdjustments.get(name) === unsaved) this.#unsavedAdjustments.delete(name);
    };
    if (unsaved && value !== null)
      this.sendEdit({ type: "adjust", name, value, isStep }, forgetValue);
    else forgetValue();
    this.refresh();
  }

  handleClick(screenPoint) {
    if (!this.canEdit) return;
    const { viewport, picker } = this;
    const point = viewport.toPhoto(screenPoint);
    if (this.tool === "select") {
      const mark = findMark(this.marks, point, SELECTION_TOLERANCE / viewport.scale);
      picker.close();
      this.selectMark(mark?.id ?? null);
      if (mark?.location) picker.openLocation(mark.location, mark.id);
    } else if (viewport.containsPoint(point)) {
      const size = viewport.patchSize;
      const mark = findMark(
        this.marks.filter(({ location }) => location?.size === size),
        point,
      );
      const location = { row: Math.floor(point.y), col: Math.floor(point.x), size };
      picker.openLocation(mark?.location ?? location, mark?.id);
    } else {
      picker.close();
    }
  }

  handleEnter() {
    const mark = this.selectedMark;
    if (this.picker.isOpen) return;
    if (mark?.location) this.picker.openLocation(mark.location, mark.id);
    else this.gestures.clickAtCursor();
  }

  handleEscape() {
    this.notice = null;
    this.gestures.cancelGesture();
    this.picker.dismiss();
    this.selectMark(null);
    this.keyboard.takeFocus();
  }

  // Selection

  selectMark(id) {
    this.#selectedId = id;
    const mark = this.selectedMark;
    if (mark?.points) this.setBrushWidth(2 * mark.radius * this.viewport.scale, { isFinal: false });
    else this.refresh();
  }

  selectAdjacentMark(direction) {
    const { marks } = this;
    if (!marks.length) return;
    const index = marks.indexOf(this.selectedMark);
    const mark = marks.at(index < 0 && direction < 0 ? -1 : (index + direction) % marks.length);
    this.picker.close();
    this.selectMark(mark.id);
    this.revealPoint(getMarkCentre(mark));
  }

  editSelectedMark(message) {
    if (!this.selectedMark) return;
    this.sendEdit({ ...message, mark: this.#selectedId });
    this.picker.close();
  }
}
