// The candidates for one patch. The picker replaces the side panel, so it never covers the photo.
import { createCommandButton } from "./commands.js";
import {
  clamp,
  createButton,
  createDiv,
  createElement,
  decodeImage,
  drawInBox,
  resetCanvas,
} from "./dom.js";
import { HIGHLIGHT_COLOUR, drawOutline, getMarkCentre } from "./marks.js";
import { SpriteSheet } from "./sprites.js";
import { LAYER_LABELS } from "./stage.js";
import { MIN_PATCH_SIZE } from "./viewport.js";

/** The indices of the two candidates that give the whole patch to one layer. */
export const SINGLE_LAYER_INDICES = { transmission: 0, reflection: 1 };
const CONTEXT_SIZE = 140;
const DOUBLE_CLICK_INTERVAL_MS = 500;

export class Picker {
  /** The `candidates` message that is shown, with its decoded images, or null. */
  answer = null;
  #editor;
  #request = null;
  #requestCount = 0;
  /** The id of the pick that is being revised, and the location that Suggest proposed. */
  #markId = null;
  #suggestedLocation = null;
  #choices = [];
  #contextCanvases = Object.keys(LAYER_LABELS).map(() => createElement("canvas"));
  #singleLayerRow = createDiv("rs-single-layer");
  #grid = createDiv("rs-candidates");
  #sizeLabel = createElement("output");
  #removeButton;

  constructor(editor) {
    this.#editor = editor;
    this.#removeButton = createCommandButton(editor, "removeMark");
    const contexts = Object.values(LAYER_LABELS).map((label, index) =>
      createElement(
        "figure",
        {},
        this.#contextCanvases[index],
        createElement("figcaption", {}, label),
      ),
    );
    const undecidedButton = createButton("Can't tell", () => this.close({ undecided: true }), {
      title: "Do not suggest this patch again",
    });
    this.node = createDiv(
      "rs-picker",
      createDiv("rs-contexts", ...contexts),
      createDiv(
        "rs-row",
        undecidedButton,
        createCommandButton(editor, "suggest", { text: "Next" }),
        this.#removeButton,
        createDiv("rs-spacer"),
        createCommandButton(editor, "smaller", { text: "−" }),
        this.#sizeLabel,
        createCommandButton(editor, "larger", { text: "+" }),
        createButton("✕", () => this.close(), { ariaLabel: "Close", title: "Close" }),
      ),
      this.#singleLayerRow,
      this.#grid,
    );
    this.node.hidden = true;
  }

  get isOpen() {
    return this.#request !== null;
  }

  get isLoading() {
    return this.isOpen && this.answer?.request !== this.#request;
  }

  get hint() {
    if (!this.isOpen) return null;
    if (this.isLoading) return "Finding candidates…";
    if (this.answer.rejectionReason)
      return "Click on an edge instead, or press N for a suggestion.";
    return "Choose the pair that fits: the scene's edges above blue, the reflection's above orange.";
  }

  openLocation(location, markId = null) {
    [this.#markId, this.#suggestedLocation] = [markId, null];
    this.#sendRequest({ type: "find_candidates", location });
  }

  requestSuggestion() {
    if (this.#suggestedLocation) this.#saveUndecided();
    [this.#markId, this.#suggestedLocation] = [null, null];
    this.#sendRequest({ type: "suggest" });
  }

  resizePatch(factor) {
    const { location } = this.answer;
    const size = clamp(location.size * factor, MIN_PATCH_SIZE, this.#editor.viewport.maxPatchSize);
    this.#sendRequest({ type: "find_candidates", location: { ...location, size } });
  }

  chooseCandidate(index) {
    if (this.isLoading || this.answer.rejectionReason) return;
    this.#editor.sendEdit({ type: "choose", request: this.#request, index, mark: this.#markId });
    this.close();
  }

  /** Leaving a suggested patch without a choice is the answer "Can't tell". */
  dismiss() {
    this.close({ undecided: this.#suggestedLocation !== null });
  }

  close({ undecided = false } = {}) {
    if (!this.isOpen) return;
    if (undecided && this.answer) this.#saveUndecided();
    this.#releaseFocus();
    this.#request = this.answer = this.#markId = this.#suggestedLocation = null;
    this.node.hidden = true;
    this.#editor.selectMark(null);
  }

  async receive(message, buffers) {
    if (message.request !== this.#request) return;
    if (message.error) {
      this.#editor.showNotice(message.error, true);
      return this.close();
    }
    const [contextImage, ...sheets] = await Promise.all([
      decodeImage(buffers[0]),
      ...buffers.slice(1).map((buffer) => SpriteSheet.decode(buffer)),
    ]);
    if (message.request !== this.#request) return;
    this.#releaseFocus();
    this.answer = { ...message, contextImage, sheets };
    if (message.isSuggestion) this.#suggestedLocation = message.location;
    this.#sizeLabel.textContent = `${message.location.size} px`;
    this.#removeButton.hidden = this.#markId === null;
    this.#fillGrid();
    this.node.hidden = false;
    this.#drawContexts(null);
    this.#editor.selectMark(this.#markId);
    this.#editor.revealPoint(getMarkCentre(message));
  }

  /** Move the focus to the adjacent candidate in the direction (dx, dy). */
  moveFocus(dx, dy) {
    const current = this.#choices.find((choice) => choice.matches(":focus"));
    if (!current) return this.#choices[0]?.focus();
    if (dx) return this.#choices[this.#choices.indexOf(current) + dx]?.focus();
    const origin = current.getBoundingClientRect();
    const computeCost = (choice) => {
      const { x, y } = choice.getBoundingClientRect();
      const advance = (y - origin.y) * dy;
      return advance > 1 ? 100 * advance + Math.abs(x - origin.x) : Infinity;
    };
    this.#choices
      .reduce((best, choice) => (computeCost(choice) < computeCost(best) ? choice : best), current)
      .focus();
  }

  #sendRequest(message) {
    this.#request = ++this.#requestCount;
    const onAck = (error) => error && this.close();
    this.#editor.sendRequest({ ...message, request: this.#request }, { onAck });
  }

  #saveUndecided() {
    const location = this.#suggestedLocation ?? this.answer.location;
    this.#editor.sendEdit({ type: "mark_undecided", location, mark: this.#markId });
  }

  #releaseFocus() {
    if (this.node.matches(":focus-within")) this.#editor.keyboard.takeFocus();
  }

  #fillGrid() {
    const { rejectionReason, groups } = this.answer;
    this.#choices = [];
    if (rejectionReason) {
      const text = `There is nothing to pick: this patch is ${rejectionReason}.`;
      this.#singleLayerRow.replaceChildren();
      this.#grid.replaceChildren(createElement("p", {}, text));
      return;
    }
    const createSingleLayerChoice = (layer, label, key) => {
      const choice = this.#createChoice(SINGLE_LAYER_INDICES[layer], label);
      choice.append(label);
      choice.title = `${label} (${key})`;
      return choice;
    };
    this.#singleLayerRow.replaceChildren(
      createSingleLayerChoice("transmission", "All scene", "S"),
      createSingleLayerChoice("reflection", "All reflection", "R"),
    );
    const createGroup = (indices) =>
      createDiv(
        "rs-mirrors",
        ...indices.map((index) => this.#createChoice(index, `Candidate ${index - 1}`)),
      );
    this.#grid.replaceChildren(...groups.map(createGroup));
    this.#grid.scrollTop = 0;
  }

  #createChoice(index, ariaLabel) {
    const [normalisedSheet] = this.answer.sheets;
    const onClick = ({ detail }) => {
      if (detail > 1) return; // The picker opened under the first half of a double click.
      if (detail) this.#absorbDoubleClick();
      this.chooseCandidate(index);
    };
    const choice = createButton("", onClick, { ariaLabel, className: "rs-choice" });
    choice.append(normalisedSheet.createTile(index, 0), normalisedSheet.createTile(index, 1));
    choice.classList.toggle("rs-current", this.answer.chosenIndices.includes(index));
    choice.onpointerenter = choice.onfocus = () => this.#drawContexts(index);
    choice.onpointerleave = () => this.#drawContexts(null);
    this.#choices.push(choice);
    return choice;
  }

  /** Keep the second half of a double click from the controls that the picker uncovers. */
  #absorbDoubleClick() {
    const shield = createDiv("rs-shield");
    this.node.after(shield);
    setTimeout(() => shield.remove(), DOUBLE_CLICK_INTERVAL_MS);
  }

  /** Draw the patch's surroundings in the photo and both layers, with candidate `index` in it. */
  #drawContexts(index) {
    if (!this.answer) return;
    const { box, contextBox, contextImageBox, contextImage, sheets } = this.answer;
    const { compositor, adjustments } = this.#editor;
    const scale = CONTEXT_SIZE / (contextBox.right - contextBox.left);
    Object.keys(LAYER_LABELS).forEach((layer, position) => {
      const context = resetCanvas(this.#contextCanvases[position], CONTEXT_SIZE, CONTEXT_SIZE);
      context.save();
      context.scale(scale, scale);
      context.translate(-contextBox.left, -contextBox.top);
      if (layer === "photo") {
        drawInBox(context, contextImage, contextImageBox);
      } else {
        compositor.drawLayer(context, layer, adjustments, contextImageBox);
        if (index !== null) sheets[1].drawTile(context, index, position - 1, box);
      }
      context.beginPath();
      context.rect(box.left, box.top, box.right - box.left, box.bottom - box.top);
      context.restore();
      drawOutline(context, HIGHLIGHT_COLOUR);
    });
  }
}
