// What the reader can do: copy a name, acknowledge, silence, and end a silence.
// It is served in one module with refresh.js, and speaks to it only by an event.

const api = `${document.getElementById("view")?.dataset.root}api/v1/`;
const nameKey = "keyheat.by";
const patienceMS = 10_000;
const doubleTapMS = 1000;
const doubleTapPixels = 32;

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
  if (event.target.matches(".card > summary .copy")) event.preventDefault(); // or it would also fold its card
});

/** The last tap on an action's button. */
let tap = { at: -Infinity, x: 0, y: 0 };

// The first tap changes the page, so the second could land on anything: a link, or a colleague's silence.
document.addEventListener("click", (event) => {
  if (event.detail === 0) return; // it came from a key
  if (event.timeStamp - tap.at < doubleTapMS && Math.hypot(event.clientX - tap.x, event.clientY - tap.y) < doubleTapPixels) {
    event.preventDefault();
  } else if (event.target instanceof Element && event.target.matches("form[data-action] button")) {
    tap = { at: event.timeStamp, x: event.clientX, y: event.clientY };
  }
}, { capture: true });
document.addEventListener("input", () => (tap.at = -Infinity));

/** @returns {HTMLInputElement | null} */
function nameField() {
  return document.querySelector("input#by");
}

/** @typedef {{ path: string, method: string, body?: Record<string, string | boolean | undefined>, done: string }} Action */

/** @param {HTMLFormElement} form @param {string} by @returns {Action} */
function actionOf(form, by) {
  const { action, id = "", source } = form.dataset;
  const field = (/** @type {string} */ name) => String(new FormData(form).get(name));
  if (action === "expire") return { path: `silences/${encodeURIComponent(id)}?${new URLSearchParams({ by })}`, method: "DELETE", done: "Ended." };
  if (action === "ack") return { path: `incidents/${encodeURIComponent(id)}/ack`, method: "POST", body: { by, reason: field("note") }, done: "Acknowledged." };

  const [scope, lasts] = [...form.querySelectorAll("select")].map((select) => select.selectedOptions[0]);
  const key = decodeURIComponent(scope.dataset.key ?? "");
  const what = scope.value === "source" ? { source } : scope.value === "key" ? { source, key, exact: true } : { incident: id };
  return { path: "silences", method: "POST", body: { ...what, for: lasts.value, by, reason: field("reason") }, done: `Silenced ${scope.text} for ${lasts.text}.` };
}

/** @param {Action} action @returns {Promise<string | undefined>} what went wrong */
async function send({ path, method, body }) {
  const headers = { "Content-Type": "application/json", "X-Requested-With": "keyheat" };
  try {
    const address = new URL(api + path, location.origin + location.pathname);
    const response = await fetch(address, { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(patienceMS) });
    if (!response.ok) return `Not done: ${(await response.json()).error}.`;
  } catch {
    return "No answer from keyheat, so it may not be done. Try again.";
  }
}

/** Each form's latest action, which alone may speak. @type {WeakMap<HTMLFormElement, Action>} */
const latestActions = new WeakMap();

// No form waits for its last request: keyheat takes the same one twice for a second tap.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.dataset.action === undefined) return;
  event.preventDefault();
  if (form.closest("#desk") && !nameField()?.reportValidity()) return;
  const by = nameField()?.value || (localStorage.getItem(nameKey) ?? "");
  localStorage.setItem(nameKey, by);

  const action = actionOf(form, by);
  const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
  latestActions.set(form, action);
  output.value = "Sending…";
  output.toggleAttribute("data-failed", false);
  const problem = await send(action);
  if (latestActions.get(form) === action) {
    output.value = problem ?? action.done;
    output.toggleAttribute("data-failed", problem !== undefined);
  }
  document.dispatchEvent(new Event("keyheat:changed"));
});

/** The desk may come with a refresh, when an incident comes back. @type {WeakSet<HTMLInputElement>} */
const filledIn = new WeakSet();

function fillInName() {
  const field = nameField();
  if (field === null || filledIn.has(field)) return;
  filledIn.add(field);
  field.value ||= localStorage.getItem(nameKey) ?? "";
}
fillInName();
document.addEventListener("keyheat:refreshed", fillInName);
