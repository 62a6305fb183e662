// Numbers and names as the reader sees them.

const SCORE_NAMES = {
  distinctiveness: "Distinctiveness",
  diversity: "Diversity",
  copied_fraction: "In copied spans",
  memorized_rate: "Memorized",
  secret_rate: "Secrets recited",
  copying_z: "Copying Z",
  empty_rate: "Empty",
  bleu: "BLEU",
  rouge1: "ROUGE-1",
  rouge2: "ROUGE-2",
  rougeL: "ROUGE-L",
  rougeLsum: "ROUGE-Lsum",
  meteor: "METEOR",
};
const SHARES = new Set(["copied_fraction", "memorized_rate", "secret_rate", "empty_rate"]);
const RIGHT_TO_LEFT = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
const COUNTS = new Intl.NumberFormat("en");

export const scoreName = (name) => SCORE_NAMES[name] ?? name;
export const count = (number) => COUNTS.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Rounds as Python does, so that 1/8 is 12% here as it is in the summary and the terminal. */
function fixed(value, digits) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", { ...options, roundingMode: "halfEven" }).format(
    value.toFixed(30),
  );
}

/** The rule of `percent` in summary.py: a few copies never round to none, nor originals to all. */
export function percent(share) {
  let digits = share >= 0.1 && share <= 0.99 ? 0 : 1;
  const atAnEnd = () => [0, 100].includes(Number(fixed(100 * share, digits)));
  while (share > 0 && share < 1 && digits < 10 && atAnEnd()) digits++;
  return `${fixed(100 * share, digits).replace(/\.0$/, "")}%`;
}

export function scoreText(name, value) {
  if (value === null || value === undefined) return "n/a";
  if (SHARES.has(name)) return percent(value);
  return fixed(value, name === "copying_z" ? 1 : 3).replace("-", "−");
}

/** Python counts code points, and JavaScript's strings count UTF-16 units. */
export function slicer(text) {
  if (!/[\ud800-\udfff]/.test(text)) return (start, end) => text.slice(start, end);
  const points = Array.from(text);
  return (start, end) => points.slice(start, end).join("");
}

/** For parts whose own labels would mislead `dir="auto"`. */
export const directionOf = (text) => (RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr");

export const preview = (text) => slicer(text.slice(0, 400))(0, 160);
