// The share of new word n-grams for each n, beside that of the baseline.
import { card } from "./controls.js";
import { fill, h, svg } from "./dom.js";
import { percent } from "./format.js";
import {
  axes,
  baselineLabel,
  linear,
  reportLabel,
  seriesClass,
  shape,
  shownBaselines,
} from "./plot.js";

const CURVE_FIELD = { left: 52, right: 412, top: 8, bottom: 172 };
const RUN_AXIS = {
  scale: linear([1, 10], [CURVE_FIELD.left + 10, CURVE_FIELD.right - 10]),
  ticks: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
  label: "Words in a row",
};
const SHARE_AXIS = {
  scale: linear([0, 1], [CURVE_FIELD.bottom, CURVE_FIELD.top]),
  ticks: [0, 0.25, 0.5, 0.75, 1],
  format: percent,
  label: "Not in the corpus",
};

function curve(name, novelty, report) {
  const places = novelty.map(([n, share]) => [RUN_AXIS.scale(n), SHARE_AXIS.scale(share)]);
  const words = novelty.map(([n, share]) => `${percent(share)} at ${n}`);
  const dot = ([x, y], i) =>
    svg(
      "path",
      { class: "solid", d: shape(report ?? 0, x, y, report === null ? 2 : 3.25) },
      svg("title", {}, `${name}: ${words[i]}`),
    );
  return svg(
    "g",
    {
      class: `curve ${report === null ? "of-humans" : seriesClass(report)}`,
      role: "img",
      "aria-label": `${name}: ${words.join(", ")}`,
    },
    svg("polyline", { points: places.join(" ") }),
    places.map(dot),
  );
}

export function noveltyCard({ payload, watch }) {
  const { reports, baselines } = payload;
  if (!reports.some((report) => report.novelty.length)) return null;
  const chart = svg("svg", { class: "plot", viewBox: "0 0 416 210" });
  watch(["hidden"], ({ hidden }) =>
    fill(
      chart,
      axes(CURVE_FIELD, RUN_AXIS, SHARE_AXIS),
      reports.map(({ name, novelty }, i) => !hidden.has(i) && curve(name, novelty, i)),
      shownBaselines(payload, hidden).map(({ label, novelty }) => curve(label, novelty, null)),
    ),
  );
  const legend = h(
    "div",
    { class: "legend" },
    reports.map((_, i) => reportLabel(payload, i)),
    baselines.length > 0 && h("span", {}, h("i", { class: "dashes" }), baselineLabel(baselines)),
  );
  return card("novelty", "Novelty", "A curve below the dashed one means copying", chart, legend);
}
