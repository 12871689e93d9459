// Key handling, the keyboard focus, and the queue that keeps fast keys in order.
import { COMMANDS } from "./commands.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TEXT_INPUT = "textarea, input:not([type=range], [type=checkbox]), [contenteditable=true]";

export class Keyboard {
  #editor;
  #queue = [];
  #isDraining = false;
  /** The element that had the focus before the pointer entered, until the user clicks. */
  #previousFocus = null;

  constructor(editor) {
    this.#editor = editor;
    const { node, gestures } = editor;
    const target = editor.isEmbedded ? node : window;
    target.addEventListener("keydown", (event) => this.#handleKeyDown(event));
    target.addEventListener("keyup", ({ key }) => {
      if (key === " ") gestures.isSpaceHeld = false;
    });
    target.addEventListener("focusout", () => (gestures.isSpaceHeld = false));
    node.addEventListener("pointerenter", () => this.#borrowFocus());
    node.addEventListener("pointerleave", () => this.#returnFocus());
    node.addEventListener("pointerdown", () => {
      this.#previousFocus = null;
      if (!editor.dialogs.isOpen) this.takeFocus();
    });
    // JupyterLab focuses the cell on mousedown, and a clicked control would keep Space and Enter.
    node.addEventListener("click", ({ target: clicked, detail }) => {
      if (detail && !clicked.closest(`select, dialog, label:has(select), ${TEXT_INPUT}`)) {
        this.takeFocus();
      }
    });
  }

  takeFocus() {
    this.#editor.node.focus({ preventScroll: true });
  }

  /** Run `command` now, or as soon as the replies that it depends on have arrived. */
  enqueue(command) {
    this.#queue.push(command);
    this.drainQueue();
  }

  drainQueue() {
    if (this.#isDraining) return;
    const editor = this.#editor;
    if (editor.connection.status !== "connected" || editor.openError) {
      this.#queue = this.#queue.filter((command) => !command.needsDocument);
    }
    const isBlocked = ({ needsDocument }) =>
      editor.picker.isLoading ||
      (needsDocument && (!editor.canEdit || editor.connection.hasUnsavedEdits));
    this.#isDraining = true;
    try {
      while (this.#queue.length && !isBlocked(this.#queue[0])) this.#queue.shift().run(editor);
    } finally {
      this.#isDraining = false;
    }
  }

  /** Take the keys while the pointer is over the editor, unless the user is typing elsewhere. */
  #borrowFocus() {
    const { activeElement } = document;
    if (this.#editor.node.contains(activeElement) || activeElement?.matches(TEXT_INPUT)) return;
    this.#previousFocus = activeElement;
    this.takeFocus();
  }

  #returnFocus() {
    if (this.#editor.node === document.activeElement) {
      this.#previousFocus?.focus({ preventScroll: true });
    }
    this.#previousFocus = null;
  }

  #handleKeyDown(event) {
    const name = getKeyName(event);
    const isHandled = !this.#belongsToControl(event) && this.#handleKey(name, event);
    if (isHandled) event.preventDefault();
    // JupyterLab gets only the combinations that the editor does not use, such as Ctrl+S.
    const isForHost = /^(Ctrl|Alt)\+|^Shift\+Enter$/.test(name);
    if (isHandled || !isForHost) event.stopPropagation();
  }

  #belongsToControl({ target, key }) {
    if (this.#editor.dialogs.isOpen) return true;
    if (target.matches(TEXT_INPUT)) return key !== "Escape";
    if (key in ARROWS) return target.matches("input, select");
    return (key === "Enter" || key === " ") && target.matches("button, select, input");
  }

  #handleKey(name, { key, shiftKey }) {
    const { picker, gestures } = this.#editor;
    const command = Object.values(COMMANDS).find(({ keys }) => keys.includes(name));
    if (name === " ") gestures.isSpaceHeld = true;
    else if (key in ARROWS && picker.isOpen) picker.moveFocus(...ARROWS[key]);
    else if (key in ARROWS && shiftKey) gestures.moveCursor(...ARROWS[key]);
    else if (command) this.enqueue(command);
    else return false;
    return true;
  }
}

function getKeyName({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  // A symbol is the same key whichever modifiers the layout needs for it: AltGr is Ctrl+Alt.
  const isSymbol = key.length === 1 && !/[a-z]/i.test(key);
  const isCtrl = (ctrlKey || metaKey) && !(isSymbol && altKey);
  const modifiers = [
    isCtrl && "Ctrl",
    altKey && !isSymbol && "Alt",
    shiftKey && !isSymbol && "Shift",
  ];
  return [...modifiers.filter(Boolean), key.length === 1 ? key.toUpperCase() : key].join("+");
}
