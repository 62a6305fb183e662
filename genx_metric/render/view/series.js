// Each report's shape and colour. Five shapes and six colours repeat only after thirty reports.
import { h, svg } from "./dom.js";

const polygon = (corners) => (x, y, r) =>
  `M${corners.map(([dx, dy]) => `${(x + dx * r).toFixed(1)} ${(y + dy * r).toFixed(1)}`).join("L")}Z`;

const SHAPES = [
  (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0Z`,
  polygon([
    [0, -1.25],
    [1.2, 0.9],
    [-1.2, 0.9],
  ]),
  polygon([
    [-0.9, -0.9],
    [0.9, -0.9],
    [0.9, 0.9],
    [-0.9, 0.9],
  ]),
  polygon([
    [0, -1.25],
    [1.25, 0],
    [0, 1.25],
    [-1.25, 0],
  ]),
  polygon([
    [0, 1.25],
    [-1.2, -0.9],
    [1.2, -0.9],
  ]),
];

export const shape = (report, x, y, radius) => SHAPES[report % SHAPES.length](x, y, radius);
export const seriesClass = (report) => `series-${report % 6}`;

export function glyph(report, kind = "solid") {
  return svg(
    "svg",
    { class: `glyph ${seriesClass(report)}`, viewBox: "0 0 12 12", "aria-hidden": "true" },
    svg("path", { class: kind, d: shape(report, 6, 6, 4) }),
  );
}

export function reportLabel(payload, report) {
  const { name } = payload.reports[report];
  return h("span", { class: "report-name" }, glyph(report), h("bdi", { title: name }, name));
}

/** What to call these baselines. A sample of the corpus is not known to be human text. */
export function baselineLabel(baselines) {
  const labels = new Set(baselines.map(({ label }) => label));
  return labels.size === 1 ? [...labels][0] : "baselines";
}

/** The baselines of the reports that are not hidden. */
export function shownBaselines({ reports, baselines }, hidden) {
  return baselines.filter((_, i) => reports.some((r, n) => r.baseline === i && !hidden.has(n)));
}
