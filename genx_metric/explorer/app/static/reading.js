// Says under a card's box how its text is read. cards.py answers `input` by setting `props.value`
// to `{ message, failed }`. When a file goes and the box comes back, it sets `is_unread`.

const PAUSE_MILLISECONDS = 300;
const card = element.closest(".source");
// Gradio puts the template back at every update, so the working copy lives beside it.
const line = element.querySelector("template").content.firstElementChild.cloneNode(true);
element.after(line);
let timer = null;

const pasted = () => card.querySelector("textarea")?.value ?? "";

function show({ message = "", failed = false }) {
  Object.assign(line, { textContent: message, hidden: !message });
  line.classList.toggle("failed", failed);
}

function ask() {
  if (new Blob([pasted()]).size <= props.most_bytes) trigger("input");
  else show({ message: `This text ${props.too_large}`, failed: true });
}

function askSoon() {
  clearTimeout(timer);
  timer = setTimeout(ask, PAUSE_MILLISECONDS);
}

card.addEventListener("input", ({ target }) => target.matches("textarea") && askSoon());
card.addEventListener("genx-box-shown", askSoon);
watch("value", () => {
  show(props.value ?? {});
  if (props.value?.is_unread) askSoon();
});
