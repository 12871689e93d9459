// The toolbar above the stage and the status bar below it. Their heights do not depend on their
// texts, so that the photo never moves during a stroke.
import { createCommandButton } from "./commands.js";
import {
  createButton,
  createDiv,
  createElement,
  formatPercent,
  setEnabled,
  setText,
} from "./dom.js";

const LAYER_COMMANDS = {
  photo: "showPhoto",
  transmission: "showScene",
  reflection: "showReflection",
};

export class Toolbar {
  #editor;
  #buttons = {};
  #zoomLabel = createElement("output", { className: "rs-zoom", ariaLabel: "Zoom" });

  constructor(editor) {
    this.#editor = editor;
    const addButton = (name, text) =>
      (this.#buttons[name] = createCommandButton(editor, name, { text }));
    this.node = createDiv(
      "rs-toolbar",
      createDiv("rs-group", ...Object.values(LAYER_COMMANDS).map((name) => addButton(name))),
      createDiv("rs-group", addButton("split"), addButton("marks")),
      createDiv(
        "rs-group",
        addButton("zoomOut", "−"),
        addButton("zoomIn", "+"),
        addButton("fit"),
        addButton("actualSize"),
      ),
      this.#zoomLabel,
      createDiv("rs-spacer"),
      createDiv("rs-group", addButton("undo"), addButton("redo")),
      createDiv("rs-group", addButton("help", "?"), addButton("open"), addButton("expand", "⤢")),
      createDiv("rs-group", addButton("exportAll"), addButton("export")),
    );
    this.#buttons.expand.hidden = !editor.isEmbedded;
    this.#buttons.export.classList.add("rs-primary");
  }

  refresh() {
    const editor = this.#editor;
    const buttons = this.#buttons;
    const { canEdit, document: state, viewport } = editor;
    for (const [layer, name] of Object.entries(LAYER_COMMANDS)) {
      buttons[name].ariaPressed = String(editor.layer === layer);
    }
    buttons.split.ariaPressed = String(editor.isSplit);
    buttons.marks.ariaPressed = String(editor.showsMarks);
    setEnabled(buttons.undo, canEdit && state.canUndo);
    setEnabled(buttons.redo, canEdit && state.canRedo);
    setEnabled(buttons.export, canEdit);
    setEnabled(buttons.exportAll, editor.connection.status === "connected");
    buttons.exportAll.hidden = editor.workspace.photos.length < 2;
    setText(this.#zoomLabel, state ? formatPercent(viewport.zoom) : "");
  }
}

export class StatusBar {
  #editor;
  #hint = createElement("div", { className: "rs-hint", role: "status" });
  #activity = createDiv("rs-activity");
  #cancelButton;
  #replaceButton;
  #saveStatus = createDiv("rs-save-status");

  constructor(editor) {
    this.#editor = editor;
    this.#cancelButton = createButton("Cancel", () =>
      editor.sendRequest({ type: "cancel_export" }),
    );
    this.#replaceButton = createButton("Replace those files", () =>
      editor.exportPhotos(editor.notice.conflictingPhotos, { overwrite: true }),
    );
    this.node = createDiv(
      "rs-status",
      this.#hint,
      this.#replaceButton,
      this.#activity,
      this.#cancelButton,
      this.#saveStatus,
    );
    if (editor.isEmbedded) this.node.append(createDiv("rs-focus-status"));
  }

  refresh() {
    const {
      notice,
      picker,
      selectedMark,
      document: state,
      exportProgress,
      photoName,
    } = this.#editor;
    const selectionHint = selectedMark?.points
      ? "Change this stroke with a brush or Size, or delete it. Esc deselects."
      : "Enter picks again, X swaps Scene and Reflection, and Delete removes the mark.";
    const hint =
      notice?.text ?? picker.hint ?? (selectedMark ? selectionHint : (state?.hint ?? ""));
    setText(this.#hint, hint);
    this.#hint.title = hint;
    this.#hint.classList.toggle("rs-error", Boolean(notice?.isError));
    setText(this.#activity, this.#describeActivity());
    this.#replaceButton.hidden = !notice?.conflictingPhotos?.length;
    this.#cancelButton.hidden = !exportProgress;
    setText(this.#saveStatus, [photoName, this.#describeSaveStatus()].filter(Boolean).join(" · "));
  }

  #describeActivity() {
    const { exportProgress, isUpdating, isRefined, separationProgress, canEdit, compositor } =
      this.#editor;
    if (exportProgress) {
      const { name, fraction, remainingCount } = exportProgress;
      const remaining = remainingCount ? `, ${remainingCount} more` : "";
      return `Exporting ${name} ${formatPercent(fraction)}${remaining}`;
    }
    if (!canEdit) return "";
    if (isUpdating)
      return `Separating… ${separationProgress ? formatPercent(separationProgress) : ""}`;
    return isRefined || !compositor.hasEstimate ? "" : "Refining…";
  }

  #describeSaveStatus() {
    const { connection, document: state, hasFailedEdit } = this.#editor;
    if (connection.status === "disconnected") return "Disconnected";
    if (connection.hasUnsavedEdits) return "Saving…";
    if (hasFailedEdit) return "Not saved";
    return state?.isSaved ? "Saved" : "";
  }
}
