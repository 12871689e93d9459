// The list of keys and the Open dialog.
import { COMMANDS, GESTURE_HELP, formatKey } from "./commands.js";
import { createButton, createDiv, createElement } from "./dom.js";

export class Dialogs {
  node = createElement("dialog", { className: "rs-dialog" });
  #editor;

  constructor(editor) {
    this.#editor = editor;
    this.node.onclose = () => editor.keyboard.takeFocus();
  }

  get isOpen() {
    return this.node.open;
  }

  showHelp() {
    const keyHelp = Object.values(COMMANDS).map(({ keys, help }) => [
      keys.map(formatKey).join(", "),
      help,
    ]);
    const rows = [...GESTURE_HELP, ...keyHelp].map(([keys, help]) =>
      createElement("div", {}, createElement("dt", {}, keys), createElement("dd", {}, help)),
    );
    this.#show("Keys", createElement("dl", {}, ...rows));
  }

  showDirectory({ directory, entries }) {
    const buttons = entries.map(({ name, path, isDirectory }) =>
      createButton(isDirectory ? `${name}/` : name, () => {
        this.node.close();
        this.#editor.sendRequest({ type: "browse", path });
      }),
    );
    this.#show(directory, createDiv("rs-entries", ...buttons));
  }

  #show(title, content) {
    const closeButton = createButton("Close", () => this.node.close());
    this.node.ariaLabel = title;
    this.node.replaceChildren(
      createDiv("rs-row", createElement("h2", { className: "rs-grow" }, title), closeButton),
      content,
    );
    if (!this.isOpen) this.node.showModal();
  }
}
