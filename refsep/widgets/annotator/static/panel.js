// The side panel: tools, sliders, the method and the export options.
import { TOOL_COMMANDS, createCommandButton } from "./commands.js";
import { createDiv, createElement, formatPercent, setEnabled, setText } from "./dom.js";
import { MARK_COLOURS } from "./marks.js";
import { Slider } from "./slider.js";

export const MIN_BRUSH_WIDTH = 2;
export const MAX_BRUSH_WIDTH = 240;

function formatSigned(value, digitCount) {
  return `${value > 0 ? "+" : ""}${value.toFixed(digitCount)}`.replace("-", "−");
}

export const ADJUSTMENTS = {
  strength: {
    label: "Amount",
    help: "How much of the estimated reflection is removed",
    min: 0,
    max: 1.5,
    step: 0.01,
    neutral: 1,
    format: formatPercent,
  },
  stops: {
    label: "Exposure",
    help: "Brightens the scene, in stops. Removing a reflection only takes light away",
    min: -2,
    max: 4,
    step: 0.05,
    neutral: 0,
    format: (stops) => formatSigned(stops, 2),
  },
  haze: {
    label: "Haze",
    help: "Removes uniform light. Raise it if shadows look milky, lower it if they block up",
    min: -0.5,
    max: 0.5,
    step: 0.01,
    neutral: 0,
    // The scale is quadratic, because shadows need fine steps.
    toValue: (position) => position * Math.abs(position),
    toPosition: (level) => Math.sign(level) * Math.sqrt(Math.abs(level)),
    format: (level) => `${formatSigned(100 * level, 1)}%`,
  },
};

const METHOD_DESCRIPTIONS = {
  learned: ["Automatic (learned)", "A neural network. It needs no marks, and marks correct it."],
  lw: ["Sparse gradients (lw)", "Levin and Weiss, for comparison. Needs marks and takes seconds."],
  "gmm-f": [
    "Patch prior, filters (gmm-f)",
    "Springer and Weiss, for comparison. Needs marks and takes seconds.",
  ],
  "gmm-c": [
    "Patch prior, picks (gmm-c)",
    "Springer and Weiss, for comparison. Needs picks and takes seconds.",
  ],
};

function createSection(title, ...children) {
  return createElement("section", {}, createElement("h2", {}, title), ...children);
}

function createLabel(className, ...children) {
  return createElement("label", { className }, ...children);
}

export class Panel {
  sliders = {};
  #editor;
  #toolButtons = {};
  #markButtons;
  #toolHelp = createElement("p", { className: "rs-help rs-tool-help" });
  #widthSlider;
  #methodSelect = createElement("select", { ariaLabel: "Method" });
  #methodHelp = createElement("p", { className: "rs-help" });
  #exportInputs = {
    format: createElement("select", { ariaLabel: "Format" }),
    quality: createElement("input", {
      type: "number",
      min: 1,
      max: 100,
      placeholder: "auto",
      ariaLabel: "Quality",
    }),
    sceneOnly: createElement("input", { type: "checkbox" }),
    sixteenBits: createElement("input", { type: "checkbox" }),
    withoutLocation: createElement("input", { type: "checkbox" }),
  };

  constructor(editor) {
    this.#editor = editor;
    this.#methodSelect.onchange = () => editor.setMethod(this.#methodSelect.value);
    this.node = createDiv(
      "rs-panel",
      this.#createToolSection(),
      this.#createAdjustmentSection(),
      this.#createExportSection(),
      createSection("Method", this.#methodSelect, this.#methodHelp),
    );
  }

  /** The arguments of Python's `ExportOptions`. */
  get exportOptions() {
    const { format, quality, sceneOnly, sixteenBits, withoutLocation } = this.#exportInputs;
    return {
      format: format.value || null,
      quality: quality.value && !quality.disabled ? quality.valueAsNumber : null,
      bit_depth: sixteenBits.checked && !sixteenBits.disabled ? 16 : null,
      scene_only: sceneOnly.checked,
      keep_location: !withoutLocation.checked,
    };
  }

  setMethods(methods) {
    if (this.#methodSelect.length) return;
    this.#methodSelect.append(
      ...methods.map((name) => new Option(METHOD_DESCRIPTIONS[name][0], name)),
    );
  }

  setFormats(formats) {
    const { format, quality, sixteenBits } = this.#exportInputs;
    format.append(
      new Option("Photo's format", ""),
      ...formats.map(({ name }) => new Option(name.toUpperCase(), name)),
    );
    format.onchange = () => {
      const chosen = formats.find(({ name }) => name === format.value);
      quality.disabled = chosen?.hasQuality === false;
      sixteenBits.disabled = chosen?.hasSixteenBits === false;
    };
  }

  refresh() {
    const editor = this.#editor;
    const { tool, selectedMark, canEdit, workspace } = editor;
    for (const [name, button] of Object.entries(this.#toolButtons)) {
      button.ariaPressed = String(name === tool);
    }
    setText(this.#toolHelp, TOOL_COMMANDS[tool].help);
    this.#widthSlider.showValue(editor.brushWidth, true);
    const { suggest, swapMark, removeMark } = this.#markButtons;
    setEnabled(suggest, canEdit);
    setEnabled(
      swapMark,
      canEdit && ["transmission", "reflection", "split"].includes(selectedMark?.kind),
    );
    setEnabled(removeMark, canEdit && Boolean(selectedMark));
    for (const [name, slider] of Object.entries(this.sliders)) {
      slider.showValue(editor.adjustments[name], canEdit);
    }
    if (workspace.method) {
      this.#methodSelect.value = workspace.method;
      setText(this.#methodHelp, METHOD_DESCRIPTIONS[workspace.method][1]);
    }
    this.node.inert = !editor.picker.node.hidden;
  }

  #createToolSection() {
    const editor = this.#editor;
    for (const name of Object.keys(TOOL_COMMANDS)) {
      const button = createCommandButton(editor, name, { showsKey: true });
      if (name in MARK_COLOURS) {
        button.prepend(createElement("i", { style: `background: ${MARK_COLOURS[name]}` }));
      }
      this.#toolButtons[name] = button;
    }
    this.#widthSlider = new Slider({
      label: "Size",
      help: "The brush's width on screen ([ and ])",
      min: MIN_BRUSH_WIDTH,
      max: MAX_BRUSH_WIDTH,
      step: 1,
      format: (width) => `${Math.round(width)} px`,
      onInput: (width) => editor.setBrushWidth(width, { isFinal: false }),
      onCommit: (width) => width !== null && editor.setBrushWidth(width),
    });
    this.#markButtons = Object.fromEntries(
      ["suggest", "swapMark", "removeMark"].map((name) => [
        name,
        createCommandButton(editor, name),
      ]),
    );
    return createElement(
      "section",
      {},
      createDiv("rs-tools", ...Object.values(this.#toolButtons)),
      this.#toolHelp,
      this.#widthSlider.node,
      createDiv("rs-row rs-stretch", ...Object.values(this.#markButtons)),
    );
  }

  #createAdjustmentSection() {
    const editor = this.#editor;
    for (const [name, options] of Object.entries(ADJUSTMENTS)) {
      this.sliders[name] = new Slider({
        ...options,
        onInput: (value) => editor.previewAdjustment(name, value),
        onCommit: (value, { isStep }) => editor.commitAdjustment(name, value, isStep),
      });
    }
    return createSection("Adjust", ...Object.values(this.sliders).map(({ node }) => node));
  }

  #createExportSection() {
    const { format, quality, sceneOnly, sixteenBits, withoutLocation } = this.#exportInputs;
    return createSection(
      "Export options",
      createDiv("rs-row", createLabel("rs-grow", format), createLabel("", "Quality", quality)),
      createDiv(
        "rs-row rs-wrap",
        createLabel("", sceneOnly, "Scene only"),
        createLabel("", sixteenBits, "16 bits"),
        createLabel("", withoutLocation, "Without location"),
      ),
    );
  }
}
