// Makes the page wait for a lost connection. When one of Gradio's requests fails, it reloads the
// page, which empties the form, and it has no setting against that. So no request may fail.

const RETRY_MILLISECONDS = 1000;
const REPEATABLE = /\/(gradio_api\/(run|upload)|genx)(\/|$)/;

const address = (path) => new URL(`genx/${path}`, document.baseURI);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const tell = (name, detail) => document.dispatchEvent(new CustomEvent(`genx-${name}`, { detail }));
const plainFetch = window.fetch.bind(window);

async function fetchWhole(url, options) {
  const response = await plainFetch(url, options);
  // The connection may also break while the body arrives.
  return new Response(await response.blob(), response);
}

async function fetchPatiently(url, options) {
  for (;;) {
    try {
      const response = await fetchWhole(url, options);
      tell("connection", true);
      return response;
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      // A file that has changed on the disk fails in the same way, and would for ever.
      await Promise.all(filesIn(options).map((file) => file.slice(0, 1).arrayBuffer()));
      tell("connection", false);
      await pause(RETRY_MILLISECONDS);
    }
  }
}

const filesIn = (options) => (options?.body instanceof FormData ? options.body.getAll("files") : []);

window.fetch = async (input, options) => {
  const url = new URL(input.url ?? input, document.baseURI);
  if (!REPEATABLE.test(url.pathname)) return plainFetch(input, options);
  const names = filesIn(options).map((file) => file.name);
  const refused = (reason) => names.length && tell("upload-refused", { names, reason });
  const response = await fetchPatiently(input, options).catch((error) => {
    refused("It could not be read. Choose it again.");
    throw error;
  });
  if (!response.ok) {
    const answer = await response.clone().json().catch(() => null);
    refused(answer?.error ?? "The server did not take it. Try again, or choose a smaller one.");
    tell("refused", answer?.error);
  }
  return response;
};
