// Keeps the page current by patching it in place, so that the reader's scroll
// position, selection and open details survive.

const timeoutMS = 8000;
const keepResolvedMS = 5 * 60 * 1000;

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
const locked = /** @type {HTMLElement} */ (document.getElementById("locked"));
const pause = /** @type {HTMLElement} */ (document.getElementById("pause"));

/** A page that never changes has 0. */
const everyMS = 1000 * Number(view.dataset.every ?? 2);

/** When each card was last seen firing. @type {WeakMap<Element, number>} */
const firedAt = new WeakMap();

/** @returns {URL} */
function address() {
  const url = new URL(location.pathname + location.search, location.origin);
  // The source is pinned: by default the server charts whichever is worst just now.
  if (view.dataset.source) url.searchParams.set("source", view.dataset.source);
  // A card that resolves stays where it is for a while, and for as long as the reader is on it.
  for (const card of view.querySelectorAll("#incidents > .card")) {
    if (!card.matches(".resolved")) firedAt.set(card, Date.now());
    const recent = Date.now() - (firedAt.get(card) ?? 0) < keepResolvedMS;
    if (recent || card.matches(":hover") || isSelectedIn(card)) url.searchParams.append("keep", card.id.replace("incident-", ""));
  }
  return url;
}

/** @param {Element} element @returns {boolean} */
function isSelectedIn(element) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && element.contains(selection.anchorNode);
}

/** @param {Node} node @returns {string} */
function identity(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/** @param {Node} shown @param {Node} fresh */
function patch(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("output, [data-own], .copy[data-done]")) return;
  // Rows change places with every window, and a selection does not survive a move.
  if (shown.matches(".holds") && isSelectedIn(shown)) {
    shown.classList.add("held");
    return;
  }
  // Whether details are open is the reader's choice, until a notice becomes a page.
  if (shown.matches(".card.notice") && fresh.matches(".page[open]")) shown.setAttribute("open", "");
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

/** @param {Element} shown @param {Element} fresh */
function patchChildren(shown, fresh) {
  const spare = [...shown.childNodes];
  const children = [...fresh.childNodes].map((wanted) => {
    const at = spare.findIndex((node) => identity(node) === identity(wanted));
    if (at < 0) return wanted;
    const [kept] = spare.splice(at, 1);
    patch(kept, wanted);
    return kept;
  });
  for (const node of spare) node.remove();
  // Elements that are in order stay put: moving one would reset its scrolling.
  let next = shown.firstChild;
  for (const child of children) {
    while (child instanceof Element && next instanceof Text && child.parentNode === shown) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/** @param {string} title @param {HTMLElement} [banner] why the page is out of date */
function announce(title, banner) {
  document.title = title;
  for (const each of [offline, locked]) each.hidden = each !== banner;
}

/** @returns {Promise<() => void>} what shows the answer */
async function ask() {
  try {
    const response = await fetch(address(), { headers: { "X-Requested-With": "keyheat" }, signal: AbortSignal.timeout(timeoutMS) });
    if (response.status === 401) return () => announce("Token needed · keyheat", locked);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("view");
    if (fresh === null) throw new Error(`status ${response.status}`);
    return () => {
      announce(page.title);
      patch(view, fresh);
    };
  } catch {
    return () => announce("Unreachable · keyheat", offline);
  }
}

let refreshes = 0;

async function refresh() {
  const turn = ++refreshes;
  const show = await ask();
  if (turn !== refreshes) return; // a slow answer must not undo a later one
  show();
  document.dispatchEvent(new Event("keyheat:refreshed"));
}

document.addEventListener("keyheat:changed", refresh);

pause.hidden = everyMS === 0;
pause.addEventListener("click", () => {
  const paused = pause.ariaPressed !== "true";
  pause.ariaPressed = String(paused);
  pause.textContent = paused ? "Paused: resume" : "Pause";
});

async function keepRefreshing() {
  try {
    if (pause.ariaPressed !== "true") await refresh();
  } finally {
    setTimeout(keepRefreshing, everyMS);
  }
}
if (everyMS > 0) setTimeout(keepRefreshing, everyMS);
