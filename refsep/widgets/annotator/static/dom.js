// Element construction. Strings are always inserted as text, never as markup.

/** Create an element. A property name with a hyphen is set as an attribute. */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children);
  return element;
}

export function createDiv(className, ...children) {
  return createElement("div", { className }, ...children);
}

export function createButton(label, onClick, properties = {}) {
  const onclick = (event) => button.ariaDisabled !== "true" && onClick(event);
  const button = createElement("button", { type: "button", onclick, ...properties }, label);
  return button;
}

/** Uses `aria-disabled`, because a button with `disabled` loses the keyboard focus. */
export function setEnabled(button, isEnabled) {
  button.ariaDisabled = String(!isEnabled);
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Return the cleared context of `canvas`, at device resolution and measured in CSS pixels. */
export function resetCanvas(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  const [deviceWidth, deviceHeight] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
    [canvas.width, canvas.height] = [deviceWidth, deviceHeight];
  }
  const context = canvas.getContext("2d");
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

export function decodeImage(buffer) {
  return createImageBitmap(new Blob([buffer]));
}

export function drawInBox(context, image, { top, left, bottom, right }) {
  context.drawImage(image, left, top, right - left, bottom - top);
}

export function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

export function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}
