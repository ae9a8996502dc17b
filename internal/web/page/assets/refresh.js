// Keeps the page current by patching it in place, so that what the reader has opened, typed or selected survives.
// It tells the other scripts of each step by an event: keyheat:asking, keyheat:patching and keyheat:refreshed.

const timeoutMS = 8000;

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
const locked = /** @type {HTMLElement} */ (document.getElementById("locked"));
const pause = /** @type {HTMLElement} */ (document.getElementById("pause"));

/** A page that never changes has 0. */
const everyMS = 1000 * Number(view.dataset.every ?? 2);

/** @returns {URL} */
function address() {
  const url = new URL(location.pathname + location.search, location.origin);
  document.dispatchEvent(new CustomEvent("keyheat:asking", { detail: url.searchParams }));
  return url;
}

/** @param {Element} element @returns {boolean} */
function isSelectedIn(element) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(element, true);
}

/** A ranking's rows come and go with every window, and a text that changes loses its selection. @param {Element} element @returns {boolean} */
function mustHold(element) {
  if (element.matches(".holds") && element.querySelector(":is(li, tr) :focus-visible")) return true;
  return element.matches(".holds, p, li, dd, td, h2, .vitals, .present") && isSelectedIn(element);
}

/** @param {Node} node @returns {string} */
function identity(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/** The elements with an id that have yet to find their place, which may be under another parent. @type {Map<string, Node>} */
let named = new Map();

/** @param {Node} shown @param {Node} fresh */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("output, [data-own], .copy[data-done]")) return;
  if (mustHold(shown)) {
    shown.classList.add("held");
    return;
  }
  // Whether details are open is the reader's choice, until there is a new call on them.
  if (shown.matches(".card.notice, .card.resolved") && fresh.matches(".page[open]")) shown.setAttribute("open", "");
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

/** Finds what stands for each wanted node: by its id, or else one that is the same, or else one of its kind.
 * @param {Node[]} wanted @param {Node[]} spare loses those that are found @returns {(Node | undefined)[]} */
function pair(wanted, spare) {
  /** @param {(node: Node) => boolean} fits */
  const take = (fits) => {
    const at = spare.findIndex(fits);
    return at < 0 ? undefined : spare.splice(at, 1)[0];
  };
  const sure = wanted.map((node) => {
    const namesake = named.get(identity(node));
    named.delete(identity(node));
    return take((other) => (namesake ? other === namesake : node instanceof Element && other.isEqualNode(node))) ?? namesake;
  });
  return wanted.map((node, i) => sure[i] ?? take((other) => identity(other) === identity(node)));
}

/** @param {Node} shown @param {Node} fresh */
function patchChildren(shown, fresh) {
  const wanted = [...fresh.childNodes];
  const spare = [...shown.childNodes];
  const children = pair(wanted, spare).map((kept, i) => {
    const node = kept ?? document.importNode(wanted[i]);
    (kept ? patch : patchChildren)(node, wanted[i]);
    return node;
  });
  for (const node of spare.filter((node) => node.parentNode === shown)) {
    if (node instanceof Element && isSelectedIn(node)) node.classList.add("held");
    else node.remove();
  }
  // Elements that are in order stay put: moving one would reset its scrolling.
  let next = shown.firstChild;
  for (const child of children) {
    const staysPut = child instanceof Element && child.parentNode === shown;
    while (next !== null && (spare.includes(next) || (staysPut && next instanceof Text))) next = next.nextSibling;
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
      named = new Map([...view.querySelectorAll("[id]")].map((element) => [identity(element), element]));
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
  document.dispatchEvent(new Event("keyheat:patching"));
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
