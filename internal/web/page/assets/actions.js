// What the reader can do: copy a name, acknowledge, silence, and end a silence.
// It is served in one module with refresh.js, and speaks to it only by an event.

const api = `${document.getElementById("view")?.dataset.root}api/v1/`;
const nameKey = "keyheat.by";

/** @param {HTMLElement} button */
function copy(button) {
  const text = decodeURIComponent(button.dataset.copy ?? "");
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    button.dataset.done = "";
  };
  // navigator.clipboard exists only on HTTPS and localhost. This needs a selection instead.
  getSelection()?.selectAllChildren(button.previousElementSibling ?? button);
  document.addEventListener("copy", fill);
  document.execCommand("copy");
  document.removeEventListener("copy", fill);
  getSelection()?.removeAllRanges();
  setTimeout(() => delete button.dataset.done, 1500);
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof HTMLElement)) return;
  if (event.target.matches(".copy")) copy(event.target);
  // A click on a name selects it, and must not also fold its card.
  if (event.target.matches(".card > summary :is(code, .copy)")) event.preventDefault();
});

/** @param {HTMLFormElement} form @param {string} action @returns {[string, RequestInit]} */
function requestOf(form, action) {
  const id = form.dataset.id ?? "";
  const { by, reason, scope, for: lasts } = Object.fromEntries(new FormData(form));
  if (action === "expire") {
    const query = new URLSearchParams({ by: localStorage.getItem(nameKey) ?? "" });
    return [`silences/${encodeURIComponent(id)}?${query}`, { method: "DELETE" }];
  }
  localStorage.setItem(nameKey, String(by));
  if (action === "ack") {
    return [`incidents/${encodeURIComponent(id)}/ack`, { method: "POST", body: JSON.stringify({ by, reason }) }];
  }
  const source = form.dataset.source;
  const key = decodeURIComponent(form.dataset.key ?? "");
  const what = { incident: { incident: id }, source: { source }, key: { source, key, exact: true } }[String(scope)];
  return ["silences", { method: "POST", body: JSON.stringify({ ...what, for: lasts, by, reason }) }];
}

/** @param {HTMLFormElement} form @param {string} action @returns {Promise<string>} what to tell the reader */
async function send(form, action) {
  const [path, request] = requestOf(form, action);
  const headers = { "Content-Type": "application/json", "X-Requested-With": "keyheat" };
  try {
    const response = await fetch(new URL(api + path, location.origin + location.pathname), { ...request, headers });
    if (response.ok) return "Done.";
    return `Not done: ${(await response.json()).error}.`;
  } catch {
    return "No answer from keyheat. Look before you try again.";
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "dialog") return;
  event.preventDefault();
  const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
  if (output.ariaBusy === "true") return; // a double click would make two silences
  output.ariaBusy = "true";
  output.value = "Sending…";
  output.value = await send(form, form.dataset.action ?? event.submitter?.getAttribute("value") ?? "ack");
  output.ariaBusy = "false";
  document.dispatchEvent(new Event("keyheat:changed"));
});

const nameField = document.querySelector("input[name=by]");
if (nameField instanceof HTMLInputElement) nameField.value ||= localStorage.getItem(nameKey) ?? "";
