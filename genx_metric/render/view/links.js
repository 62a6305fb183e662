// The bands between two scrolling panes, each joining a passage to its place in a source.
import { fill, svg } from "./dom.js";
import { clamp } from "./plot.js";

/** The main source has a colour of its own, and the others take turns at three more. */
export function passageClass({ kind, source }, position = source) {
  return position && kind !== "input" ? `${kind} tone-${position % 3}` : kind;
}

/** `ends` gives a passage's elements in each pane. */
export function linkBands(panes, passages, ends, chosen) {
  const element = svg("svg", { class: "links", "aria-hidden": "true" });

  function draw() {
    const { top, width, height } = element.getBoundingClientRect();
    const reach = (marks) =>
      [marks[0].getBoundingClientRect().top, marks.at(-1).getBoundingClientRect().bottom].map((y) =>
        clamp(y - top, 0, height),
      );
    const band = (passage) => {
      const both = ends(passage);
      if (!both.every((marks) => marks.length)) return null;
      const [[a, b], [c, d]] = both.map(reach);
      const isChosen = passage === chosen();
      if (a === b || (c === d && !isChosen)) return null;
      const middle = width / 2;
      return svg("path", {
        class: `${passageClass(passage)}${isChosen ? " chosen" : ""}`,
        d: `M0 ${a}C${middle} ${a} ${middle} ${c} ${width} ${c}V${d}C${middle} ${d} ${middle} ${b} 0 ${b}Z`,
      });
    };
    fill(element, width > 0 && passages.map(band));
  }

  const observer = new ResizeObserver(draw);
  for (const pane of panes) {
    pane.addEventListener("scroll", draw, { passive: true });
    for (const part of [pane, ...pane.children]) observer.observe(part);
  }
  return { element, draw };
}
