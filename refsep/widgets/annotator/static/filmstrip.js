// The photos of the workspace, with what is marked and exported.
import { createCommandButton } from "./commands.js";
import { createButton, createDiv, createElement, decodeImage, setEnabled } from "./dom.js";

const EXPORT_LABELS = { current: "Exported", outdated: "Export is out of date" };

export class Filmstrip {
  #editor;
  #items = new Map();
  #list = createDiv("rs-thumbnails");
  #previousButton;
  #nextButton;
  #currentId = null;
  #observer;

  constructor(editor) {
    this.#editor = editor;
    this.#previousButton = createCommandButton(editor, "previousPhoto", { text: "‹" });
    this.#nextButton = createCommandButton(editor, "nextPhoto", { text: "›" });
    this.node = createDiv("rs-filmstrip", this.#previousButton, this.#list, this.#nextButton);
    // Thumbnails are read only as they come into view, since a directory may hold thousands.
    this.#observer = new IntersectionObserver((entries) => this.#requestThumbnails(entries), {
      root: this.#list,
      rootMargin: "0px 300px",
    });
  }

  /** Add the photos that are new. A workspace only grows. */
  setPhotos(photos) {
    for (const { id, name } of photos.filter(({ id }) => !this.#items.has(id))) {
      const item = createButton("", () => this.#editor.openPhoto(id), {
        className: "rs-thumbnail",
        ariaLabel: name,
        title: name,
        "data-photo": id,
      });
      item.append(createElement("canvas"), createElement("span", {}, name), createDiv("rs-badges"));
      this.#items.set(id, item);
      this.#list.append(item);
      this.#observer.observe(item);
    }
  }

  async showThumbnail({ photo }, [buffer]) {
    const image = await decodeImage(buffer);
    const canvas = this.#items.get(photo).querySelector("canvas");
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext("2d").drawImage(image, 0, 0);
  }

  showStatus({ photo, isMarked, exportStatus, error }) {
    const createBadge = (text, title, className) =>
      createElement("b", { title, className, role: "img", ariaLabel: title }, text);
    const badges = [
      error && createBadge("!", error, "rs-failed"),
      isMarked && createBadge("✎", "Marked", "rs-marked"),
      exportStatus in EXPORT_LABELS &&
        createBadge(
          exportStatus === "current" ? "✓" : "↻",
          EXPORT_LABELS[exportStatus],
          `rs-${exportStatus}-export`,
        ),
    ];
    this.#items.get(photo)?.lastChild.replaceChildren(...badges.filter(Boolean));
  }

  refresh() {
    const { photoId, workspace } = this.#editor;
    this.node.hidden = workspace.photos.length < 2;
    setEnabled(this.#previousButton, photoId !== workspace.photos[0]?.id);
    setEnabled(this.#nextButton, photoId !== workspace.photos.at(-1)?.id);
    const item = this.#items.get(photoId);
    if (!item || photoId === this.#currentId) return;
    this.#items.get(this.#currentId)?.removeAttribute("aria-current");
    this.#currentId = photoId;
    item.ariaCurrent = "true";
    this.#list.scrollLeft = item.offsetLeft - (this.#list.clientWidth - item.offsetWidth) / 2;
  }

  destroy() {
    this.#observer.disconnect();
  }

  #requestThumbnails(entries) {
    const items = entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target);
    for (const item of items) this.#observer.unobserve(item);
    const photos = items.map((item) => Number(item.dataset.photo));
    if (photos.length) this.#editor.connection.send({ type: "get_thumbnails", photos });
  }
}
