// The small chart after a sentence: a bar for each neighbour's distance, nearest at the left.
import { arrowKeys, button } from "./controls.js";
import { h } from "./dom.js";

/** `top` is the distance of a full bar. `choose` gets a rank, and whether it was only hovered. */
export function neighborBars(distances, top, sentenceNumber, choose) {
  const bars = distances.map((distance, rank) => {
    const label = `Neighbour ${rank + 1}, distance ${distance.toFixed(3)}`;
    return button(
      {
        class: "bar",
        "aria-label": label,
        "aria-pressed": "false",
        title: label,
        // Not pointerenter, which also fires when the page scrolls under a resting pointer.
        onpointermove: (event) => event.pointerType === "mouse" && choose(rank, true),
        onfocus: (event) => event.target.matches(":focus-visible") && choose(rank, false),
        onclick: () => choose(rank, false),
      },
      h("i", { style: `height: ${top ? Math.min(100, (100 * distance) / top) : 0}%` }),
    );
  });
  const onkeydown = arrowKeys(bars, "ArrowLeft", "ArrowRight");
  const label = `Neighbours of sentence ${sentenceNumber}`;
  return h(
    "span",
    { class: "bars", dir: "ltr", role: "toolbar", "aria-label": label, onkeydown },
    bars,
  );
}
