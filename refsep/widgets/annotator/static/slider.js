// A labelled slider, with a notch at its neutral value if it has one.
import { createDiv, createElement, setText } from "./dom.js";

const SNAP_FRACTION = 0.015;

export class Slider {
  #options;
  #output = createElement("output");
  #isDragging = false;

  /** `onInput` is called for every value, and `onCommit` when the user releases the slider. */
  constructor(options) {
    this.#options = { toValue: Number, toPosition: Number, ...options };
    const { label, help, min, max, step, neutral, toValue, onInput, onCommit } = this.#options;
    const input = createElement("input", { type: "range", min, max, step, ariaLabel: label });
    const track = createDiv("rs-track", input);
    if (neutral !== undefined) {
      track.classList.add("rs-notched");
      track.style.setProperty("--rs-notch", (neutral - min) / (max - min));
      input.ondblclick = () => this.#commitValue(neutral);
    }
    input.oninput = () => {
      const isNearNeutral = Math.abs(input.valueAsNumber - neutral) < SNAP_FRACTION * (max - min);
      if (this.#isDragging && isNearNeutral) input.value = neutral;
      onInput(toValue(input.valueAsNumber));
      if (!this.#isDragging) onCommit(toValue(input.valueAsNumber), { isStep: true });
    };
    input.onpointerdown = () => {
      const initialValue = input.value;
      const controller = new AbortController();
      const endDrag = () => {
        controller.abort();
        this.#isDragging = false;
        onCommit(input.value === initialValue ? null : toValue(input.valueAsNumber), {
          isStep: false,
        });
      };
      for (const type of ["pointerup", "pointercancel"]) {
        window.addEventListener(type, endDrag, { capture: true, signal: controller.signal });
      }
      this.#isDragging = true;
    };
    this.input = input;
    this.node = createDiv("rs-slider", createElement("span", {}, label), track, this.#output);
    this.node.title = help;
  }

  stepBy(count) {
    this.input.stepUp(count);
    this.input.oninput();
  }

  showValue(value, isEnabled) {
    if (!this.#isDragging) this.input.value = this.#options.toPosition(value);
    this.input.ariaValueText = this.#options.format(value);
    setText(this.#output, this.input.ariaValueText);
    this.node.ariaDisabled = String(!isEnabled);
  }

  #commitValue(value) {
    this.#options.onInput(value);
    this.#options.onCommit(value, { isStep: false });
  }
}
