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

/** What an id stands for, if shown_ids.py masked it. */
export const clearId = ({ clearIds }, id) => (Object.hasOwn(clearIds, id) ? clearIds[id] : id);

/**
 * A `toggle` for the secrets within `root`, and whether they are `revealed()`. At first, not.
 * Ids are drawn masked, and `drawIds()` has them follow the toggle.
 */
export function secretSwitch(root, payload) {
  let isOn = false;
  function set(next) {
    isOn = next;
    toggle.textContent = isOn ? "Hide secrets" : "Show secrets";
  }
  function drawIds() {
    for (const label of root.querySelectorAll("[data-masked]")) {
      const { masked } = label.dataset;
      label.textContent = isOn ? clearId(payload, masked) : masked;
    }
  }
  function onclick() {
    set(!isOn);
    drawIds();
    for (const span of root.querySelectorAll(".private")) fill(span, secretContents.get(span)());
  }
  const toggle = button({ class: "reveal", "data-key": "reveal", onclick });
  set(false);
  return { toggle, drawIds, revealed: () => isOn, reset: () => set(false) };
}
