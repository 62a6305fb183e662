// Showing and hiding secrets where they stand, so that scrolling, folds and choices all stay.
import { button } from "./controls.js";
import { fill, h } from "./dom.js";

const secretContents = new WeakMap();

/** `contents()` gives the secret, masked or not, as it is to be shown at that time. */
export function secretSpan(contents) {
  const title = "A key, an address or another secret";
  const span = h("span", { class: "private", title }, contents());
  secretContents.set(span, contents);
  return span;
}

/** A `toggle` for the secrets within `root`, and whether they are `revealed()`. At first, not. */
export function secretSwitch(root) {
  let isOn = false;
  function set(next) {
    isOn = next;
    toggle.textContent = isOn ? "Hide secrets" : "Show secrets";
  }
  function onclick() {
    set(!isOn);
    for (const span of root.querySelectorAll(".private")) fill(span, secretContents.get(span)());
  }
  const toggle = button({ class: "reveal", "data-key": "reveal", onclick });
  set(false);
  return { toggle, revealed: () => isOn, reset: () => set(false) };
}
