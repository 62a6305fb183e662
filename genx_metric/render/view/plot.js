// What the charts share: scales, axes, brushing, and each report's shape and colour.
import { h, svg } from "./dom.js";

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export function linear([low, high], [from, to]) {
  return (value) => from + ((value - low) / (high - low)) * (to - from);
}

/** Round numbers from 0 to at least `high`, in `most` steps or fewer. */
export function roundTicks(high, most) {
  const unit = 10 ** Math.floor(Math.log10(high / most));
  const step = [1, 2, 5, 10].map((n) => n * unit).find((size) => high / size <= most);
  const length = Math.ceil(high / step - 1e-9) + 1;
  return Array.from({ length }, (_, i) => Number((i * step).toPrecision(6)));
}

/** Each axis has a `scale`, `ticks`, a `label` and perhaps a `format`. */
export function axes({ left, right, top, bottom }, x, y) {
  const text = (attributes, words) => svg("text", attributes, String(words));
  const turned = `translate(11 ${(top + bottom) / 2}) rotate(-90)`;
  return svg(
    "g",
    { class: "axes", "aria-hidden": "true" },
    y.ticks.map((tick) => [
      svg("line", { x1: left, x2: right, y1: y.scale(tick), y2: y.scale(tick) }),
      text({ class: "end", x: left - 6, y: y.scale(tick) + 4 }, y.format?.(tick) ?? tick),
    ]),
    x.ticks.map((tick) => text({ x: x.scale(tick), y: bottom + 15 }, x.format?.(tick) ?? tick)),
    text({ x: (left + right) / 2, y: bottom + 33 }, x.label),
    text({ transform: turned }, y.label),
  );
}

/** Report a chart's pointer in its own coordinates, telling a drag from a click. */
export function brushable(chart, { hover, drag, brush, click, cancel }) {
  let origin = null;
  let dragging = false;
  const locate = ({ clientX, clientY }) =>
    new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM().inverse());
  const on = (name, listener) => chart.addEventListener(name, listener);
  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    [origin, dragging] = [{ at: locate(event), x: event.clientX, y: event.clientY }, false];
    chart.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    if (!origin) return hover?.(locate(event));
    dragging ||= Math.hypot(event.clientX - origin.x, event.clientY - origin.y) > 5;
    if (dragging) drag(origin.at, locate(event));
  });
  on("pointerup", (event) => {
    if (origin && dragging) brush(origin.at, locate(event));
    else if (origin) click(origin.at);
    origin = null;
  });
  on("pointercancel", () => {
    origin = null;
    cancel();
  });
  on("pointerleave", () => hover?.(null));
}

const polygon = (corners) => (x, y, r) =>
  `M${corners.map(([dx, dy]) => `${(x + dx * r).toFixed(1)} ${(y + dy * r).toFixed(1)}`).join("L")}Z`;

// Five shapes and six colours repeat only after thirty reports.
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
