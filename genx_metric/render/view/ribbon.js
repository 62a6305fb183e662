// Two sentences, one above the other, with a line between each pair of matching tokens.
import { h } from "./dom.js";
import { matchName, readPath } from "./marks.js";

/** The path may pair a token with several. It is written once: at its best step. */
function homeSteps(steps, side) {
  const homes = [];
  for (const step of steps) {
    if (!homes[step[side]] || step.grade > homes[step[side]].grade) homes[step[side]] = step;
  }
  return homes;
}

/** A side has the `tokens` of `readTokens`, and the `slice` of its text. */
export function ribbon(path, upper, lower, paperRule, direction) {
  const steps = readPath(path);
  const homes = { left: homeSteps(steps, "left"), right: homeSteps(steps, "right") };
  const cell = (step, side, { tokens, slice }, match) => {
    // In code, one side may begin with tokens that the other has nothing beside.
    const home = step[side] >= 0 && homes[side][step[side]] === step;
    const { start, end } = tokens[step[side]] ?? {};
    return h(
      "span",
      { class: home ? side : `${side} again` },
      (home || match) && slice(start, end),
    );
  };
  const columns = steps.map((step) => {
    const match = matchName(step.grade, paperRule);
    const [above, below] = [cell(step, "left", upper, match), cell(step, "right", lower, match)];
    if (!above.firstChild && !below.firstChild) return null;
    return h("span", { class: "rung", "data-match": match ?? "none" }, above, h("i"), below);
  });
  const label =
    "The sentence above its neighbour. Solid lines join exact matches, dotted ones partial.";
  return h(
    "div",
    { class: "ribbon", dir: direction, role: "img", "aria-label": label, title: label },
    columns,
  );
}
