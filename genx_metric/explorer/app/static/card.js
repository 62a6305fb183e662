// Keeps a chosen file on its card until the server has taken it. `props.value` is null, `{ name }`
// while the file is on its way, or `{ message }` if it was refused. cards.py reads and sets it too.

const card = element.closest(".source");
// Gradio puts the template back at every update, so the working copy lives beside it.
const box = element.querySelector("template").content.firstElementChild.cloneNode(true);
element.after(box);

function show() {
  const message = props.value?.message ?? "";
  box.hidden = !message;
  box.querySelector("p").textContent = message;
}

function change(problem) {
  props.value = problem;
  show();
  document.dispatchEvent(new CustomEvent("genx-files"));
}

// This runs before Gradio's own listener, which would only show a passing toast.
function choose(event) {
  if (!event.target.closest(".block:has(input[type=file])")) return;
  const files = (event.dataTransfer ?? event.target).files;
  if (!files?.length) return;
  const { name, size } = files[0];
  let message = null;
  if (files.length > 1) message = "That is more than one file. Put them in one .zip archive.";
  else if (size > props.most_bytes) message = `${name} ${props.too_large}`;
  else if (size === 0) message = `${name} is empty. Choose a file with one text or more.`;
  change(message ? { message } : { name });
  if (!message) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.type === "change") event.target.value = "";
  else event.target.dispatchEvent(new DragEvent("dragleave", { bubbles: true }));
}

for (const type of ["change", "drop"]) card.addEventListener(type, choose, true);
box.querySelector("button").onclick = () => {
  change(null);
  card.querySelector("textarea")?.focus();
  card.dispatchEvent(new CustomEvent("genx-box-shown"));
};
document.addEventListener("genx-upload-refused", ({ detail }) => {
  const name = props.value?.name;
  if (detail.names.includes(name)) change({ message: `${name} was refused. ${detail.reason}` });
});
watch("value", show);
show();
