// Keeps the reader's place through a refresh: their focus, their selection, and what is under their eyes.
// It hears from refresh.js only by events.

const attentionMS = 60 * 1000;
const keepResolvedMS = 5 * 60 * 1000;

/** Things that keep their identity through a refresh, unlike the rows of a ranking. */
const landmarks = ".card, .card :is(h3, p, dd, .more), .panel, .holds, .about, .rows > li, nav, form, h3, footer";
const inHand = ":is(.card, form):is(:hover, :focus-within)";

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const above = Object.assign(document.createElement("button"), { id: "above", type: "button", hidden: true, ariaLive: "assertive" });
document.body.append(above);

let touchedAt = 0;
let ownScrollY = 0;
/** When each card was last seen firing. @type {WeakMap<Element, number>} */
const firedAt = new WeakMap();
/** The cards that have come in above the screen. @type {Element[]} */
let unseen = [];

for (const type of ["pointerdown", "pointermove", "keydown", "focusin"]) addEventListener(type, () => (touchedAt = Date.now()), true);
addEventListener("scroll", () => {
  if (scrollY !== ownScrollY) touchedAt = Date.now();
  if (scrollY === 0) makeRoom(0);
  pointToUnseen();
});

const isAttentive = () => Date.now() - touchedAt < attentionMS;

/** @param {Element} element @returns {boolean} */
function isOnScreen(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return height > 0 && bottom > 0 && top < innerHeight;
}

/** @returns {Element | null} */
function selectedElement() {
  const selection = getSelection();
  const node = selection?.isCollapsed ? null : (selection?.anchorNode ?? null);
  return node instanceof Element ? node : (node?.parentElement ?? null);
}

/** @param {Element} card @returns {boolean} */
function isBeingRead(card) {
  const recent = Date.now() - Math.max(firedAt.get(card) ?? 0, touchedAt) < keepResolvedMS;
  return (recent && isOnScreen(card)) || card.matches(":hover, :focus-within") || card.contains(selectedElement());
}

/** @param {Element} part of the charts and tables @returns {boolean} */
function isBeingStudied(part) {
  if (part.contains(selectedElement()) || part.querySelector(":focus-visible")) return true;
  const scrolledTo = scrollY > 0 && isAttentive() && part.getBoundingClientRect().top < innerHeight / 2;
  return scrolledTo || [...part.querySelectorAll(".card[open]")].some(isOnScreen);
}

document.addEventListener("keyheat:asking", (event) => {
  const query = /** @type {CustomEvent<URLSearchParams>} */ (event).detail;
  for (const card of view.querySelectorAll("#incidents > .card")) {
    if (!card.matches(".resolved")) firedAt.set(card, Date.now());
    if (isBeingRead(card)) query.append("keep", card.id.replace("incident-", ""));
  }
  const when = document.getElementById("when");
  if (when === null) return;
  // An age such as 2h would move with the clock.
  if (when.dataset.at) query.set("at", when.dataset.at);
  // The charts turn to a source that fires, but not while someone is studying them.
  const studied = [when, ...view.querySelectorAll(".source")].some(isBeingStudied);
  query.set(studied ? "source" : "shown", view.dataset.source ?? "");
});

/** What should stay still, in order of preference. At the top of a page that nobody is using, news pushes in. @returns {Element[]} */
function anchors() {
  const inSight = [...view.querySelectorAll(landmarks)].filter(isOnScreen);
  const begun = inSight.filter((element) => element.getBoundingClientRect().top > -1);
  const seen = [...begun, ...inSight.reverse()];
  const inUse = isAttentive() ? [view.querySelector(":focus-visible"), ...seen.filter((element) => element.closest(inHand))] : [];
  return [selectedElement(), ...inUse, ...(scrollY > 0 ? seen : [])].filter((element) => element !== null).filter(isOnScreen);
}

/** A node that moves loses both. @returns {() => void} what gives them back */
function saveFocusAndSelection() {
  const focused = document.activeElement;
  const selection = /** @type {Selection} */ (getSelection());
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const text = String(selection);
  return () => {
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
    if (isCollapsed || String(selection) === text || !anchorNode?.isConnected || !focusNode?.isConnected) return;
    /** @param {Node} node @param {number} offset */
    const within = (node, offset) => Math.min(offset, (node.nodeValue ?? node.childNodes).length);
    selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
  };
}

const firingCards = () => [...view.querySelectorAll("#incidents > .card:is(.page, .notice)")];

document.addEventListener("keyheat:patching", () => {
  const places = anchors().map((element) => ({ element, top: element.getBoundingClientRect().top }));
  const known = firingCards();
  const restore = saveFocusAndSelection();
  const afterwards = () => {
    restore();
    const place = places.find(({ element }) => element.getBoundingClientRect().height > 0);
    const moved = place ? place.element.getBoundingClientRect().top - place.top : 0;
    if (Math.abs(moved) >= 1) {
      makeRoom(scrollY + moved);
      scrollBy(0, moved);
      ownScrollY = scrollY;
    }
    unseen = firingCards().filter((card) => unseen.includes(card) || !known.includes(card));
    pointToUnseen();
  };
  document.addEventListener("keyheat:refreshed", afterwards, { once: true });
});

/** Lets even a short page scroll that far. @param {number} top */
function makeRoom(top) {
  document.body.style.minHeight = `${Math.ceil(top) + innerHeight}px`;
}

function pointToUnseen() {
  unseen = unseen.filter((card) => (card.querySelector("h2") ?? card).getBoundingClientRect().top < 0);
  above.hidden = unseen.length === 0;
  above.className = unseen[0]?.matches(".page") ? "page" : "notice";
  const text = `↑ New: ${unseen[0]?.querySelector("h2")?.textContent ?? ""}`;
  if (above.textContent !== text) above.textContent = text;
}

above.addEventListener("click", () => unseen[0]?.scrollIntoView({ block: "start" }));
