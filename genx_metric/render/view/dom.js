// Building elements. A string child is always a text node, so no text can become markup.

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Arrays are flattened; null, false and "" are skipped. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Redraw a part of the page, and give the focus back to the control with the same `data-key`. */
export function refill(element, ...children) {
  const active = element.getRootNode().activeElement;
  const key = element.contains(active) && active.dataset.key;
  fill(element, children);
  if (key) element.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

export function saveFile(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Scroll one box, and never the page, so that a part of it shows. A heading may cover its top. */
export function scrollInside(box, part) {
  const [outer, inner] = [box, part].map((element) => element.getBoundingClientRect());
  const margin = parseFloat(getComputedStyle(box).scrollPaddingTop) || 0;
  if (inner.top >= outer.top + margin && inner.bottom <= outer.bottom) return;
  const room = Math.max(margin + 8, (outer.height - inner.height) / 3);
  box.scrollTop += inner.top - outer.top - room;
}
