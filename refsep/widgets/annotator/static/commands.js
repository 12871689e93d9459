// Every command, with its keys and its button. A command with `needsDocument` waits until the
// photo is open and earlier edits are acknowledged; see `Keyboard`.
import { createButton, createElement } from "./dom.js";

const ZOOM_STEP = Math.SQRT2;
const BRUSH_WIDTH_STEP = 1.25;

function defineCommand(keys, label, help, run, needsDocument = false) {
  return { keys, label, help, run, needsDocument };
}

function defineEdit(keys, label, help, run) {
  return defineCommand(keys, label, help, run, true);
}

function defineTool(tool, key, label, help) {
  return defineCommand([key], label, help, (editor) => editor.setTool(tool));
}

function defineLayer(layer, key, label, help) {
  return defineCommand([key], label, help, (editor) => editor.showLayer(layer));
}

function defineResize(direction, key, label) {
  return defineCommand([key], label, `${label} brush, selected stroke or patch`, (editor) =>
    editor.picker.isOpen
      ? editor.picker.resizePatch(2 ** direction)
      : editor.setBrushWidth(editor.brushWidth * BRUSH_WIDTH_STEP ** direction),
  );
}

export const TOOL_COMMANDS = {
  reflection: defineTool("reflection", "R", "Reflection", "Paint over a reflection to remove it."),
  transmission: defineTool(
    "transmission",
    "S",
    "Scene",
    "Paint over parts of the scene that were removed by mistake.",
  ),
  clear: defineTool(
    "clear",
    "C",
    "No reflection",
    "Paint where there is no reflection at all, to keep the photo as it is.",
  ),
  inpaint: defineTool(
    "inpaint",
    "I",
    "Heal",
    "Paint over a blown lamp or glint to fill it in from its surroundings.",
  ),
  pick: defineTool(
    "pick",
    "P",
    "Pick",
    "Click where edges of both layers cross, then choose how they divide.",
  ),
  select: defineTool("select", "V", "Select", "Click a mark to change or delete it. Drag to pan."),
};

export const COMMANDS = {
  ...TOOL_COMMANDS,
  smaller: defineResize(-1, "[", "Smaller"),
  larger: defineResize(1, "]", "Larger"),
  suggest: defineEdit(["N"], "Suggest", "Go to the next patch where a pick helps most", (editor) =>
    editor.picker.requestSuggestion(),
  ),
  click: defineEdit(
    ["Enter"],
    "Click",
    "Click at the cursor, or reopen the selected pick",
    (editor) => editor.handleEnter(),
  ),
  dismiss: defineCommand(
    ["Escape"],
    "Close",
    "Close the picker, deselect, or cancel a stroke",
    (editor) => editor.handleEscape(),
  ),
  previousMark: defineEdit(["J"], "Previous mark", "Select the previous mark", (editor) =>
    editor.selectAdjacentMark(-1),
  ),
  nextMark: defineEdit(["K"], "Next mark", "Select the next mark", (editor) =>
    editor.selectAdjacentMark(1),
  ),
  swapMark: defineEdit(["X"], "Swap", "Swap Scene and Reflection in the selected mark", (editor) =>
    editor.editSelectedMark({ type: "swap" }),
  ),
  removeMark: defineEdit(["Delete", "Backspace"], "Delete", "Delete the selected mark", (editor) =>
    editor.editSelectedMark({ type: "remove" }),
  ),
  swapAll: defineEdit(["W"], "Swap all", "Swap Scene and Reflection in every mark", (editor) =>
    editor.sendEdit({ type: "swap" }),
  ),
  undo: defineEdit(["Z", "Ctrl+Z"], "Undo", "Undo", (editor) => editor.sendEdit({ type: "undo" })),
  redo: defineEdit(["Y", "Ctrl+Y", "Ctrl+Shift+Z"], "Redo", "Redo", (editor) =>
    editor.sendEdit({ type: "redo" }),
  ),
  lessHaze: defineEdit([","], "Less haze", "Lower the Haze slider", (editor) =>
    editor.panel.sliders.haze.stepBy(-1),
  ),
  moreHaze: defineEdit(["."], "More haze", "Raise the Haze slider", (editor) =>
    editor.panel.sliders.haze.stepBy(1),
  ),
  nextMethod: defineEdit(["M"], "Method", "Use the next method", (editor) =>
    editor.selectNextMethod(),
  ),
  showPhoto: defineLayer("photo", "1", "Photo", "Show the untouched photo"),
  showScene: defineLayer(
    "transmission",
    "2",
    "Scene",
    "Show the scene: the photo without its reflection",
  ),
  showReflection: defineLayer(
    "reflection",
    "3",
    "Reflection",
    "Show the reflection: what is removed",
  ),
  split: defineCommand(["B"], "Before/after", "Compare with the untouched photo", (editor) =>
    editor.toggleSplit(),
  ),
  marks: defineCommand(["H"], "Marks", "Hide or show the marks", (editor) => editor.toggleMarks()),
  zoomOut: defineCommand(["-"], "Zoom out", "Zoom out", (editor) => editor.zoomBy(1 / ZOOM_STEP)),
  zoomIn: defineCommand(["+", "="], "Zoom in", "Zoom in", (editor) => editor.zoomBy(ZOOM_STEP)),
  fit: defineCommand(["0"], "Fit", "Show the whole photo", (editor) => editor.fitPhoto()),
  actualSize: defineCommand(["9"], "100%", "Show the pixels that the export will hold", (editor) =>
    editor.zoomBy(1 / editor.viewport.zoom),
  ),
  previousPhoto: defineCommand(
    ["ArrowLeft", "PageUp"],
    "Previous photo",
    "Open the previous photo",
    (editor) => editor.openAdjacentPhoto(-1),
  ),
  nextPhoto: defineCommand(
    ["ArrowRight", "PageDown"],
    "Next photo",
    "Open the next photo",
    (editor) => editor.openAdjacentPhoto(1),
  ),
  expand: defineCommand(["F"], "Expand", "In a notebook: fill the window, and back", (editor) =>
    editor.toggleExpanded(),
  ),
  open: defineCommand(["O"], "Open", "Open another photo", (editor) =>
    editor.sendRequest({ type: "browse", path: "." }),
  ),
  export: defineEdit(["E"], "Export", "Write this photo at full size", (editor) =>
    editor.exportPhotos([editor.photoId]),
  ),
  exportAll: defineCommand(
    ["Shift+E"],
    "Export all",
    "Write every photo whose export is not up to date",
    (editor) =>
      editor.exportPhotos(
        editor.workspace.photos.map(({ id }) => id),
        { skipCurrent: true },
      ),
  ),
  help: defineCommand(["?"], "Keys", "List the keys", (editor) => editor.dialogs.showHelp()),
};

export const GESTURE_HELP = [
  ["Drag, click", "Paint a stroke or a dab"],
  ["Wheel, pinch", "Zoom (Ctrl+wheel in a notebook)"],
  ["Space+drag", "Pan, as do two fingers and the middle button"],
  ["Shift+arrows", "Move the cursor"],
];

export function formatKey(key) {
  return { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", Delete: "Del" }[key] ?? key;
}

/** Create the button of `COMMANDS[name]`. `text` replaces the visible label. */
export function createCommandButton(editor, name, { text, showsKey = false } = {}) {
  const command = COMMANDS[name];
  const key = formatKey(command.keys[0]);
  const button = createButton(text ?? command.label, () => editor.keyboard.enqueue(command), {
    title: `${command.help} (${key})`,
    ariaLabel: command.label,
    "data-command": name,
  });
  if (showsKey) button.append(createElement("kbd", {}, key));
  return button;
}
