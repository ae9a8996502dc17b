// Keeps the page current by patching it in place, so that the reader's scroll
// position, selection and open details survive.

const everyMS = 2000;
const timeoutMS = 8000;

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
const pause = /** @type {HTMLElement} */ (document.getElementById("pause"));

// The source is pinned: by default the server charts whichever is worst just now.
const address = new URL(location.pathname, location.origin);
address.searchParams.set("source", view.dataset.source ?? "");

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

async function refresh() {
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(timeoutMS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("view");
    if (fresh === null) throw new Error(`status ${response.status}`);
    offline.hidden = true;
    patch(view, fresh);
    document.title = page.title;
  } catch {
    offline.hidden = false;
    document.title = "Unreachable · keyheat";
  }
}

pause.hidden = false;
pause.addEventListener("click", () => {
  const paused = pause.ariaPressed !== "true";
  pause.ariaPressed = String(paused);
  pause.textContent = paused ? "Paused: resume" : "Pause";
});

async function keepRefreshing() {
  if (pause.ariaPressed !== "true") await refresh();
  setTimeout(keepRefreshing, everyMS);
}
setTimeout(keepRefreshing, everyMS);
