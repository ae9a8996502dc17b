// What the readers share.

/** @param {string} path */
export const post = (path) => fetch(path, { method: "POST" });

/** @param {string} what @param {() => boolean} holds */
export async function eventually(what, holds) {
  for (const deadline = Date.now() + 60_000; !holds(); await new Promise((wake) => setTimeout(wake, 50))) {
    if (Date.now() > deadline) throw new Error(`want that ${what}`);
  }
}

/** @param {string} what @param {boolean} holds */
export function expect(what, holds) {
  if (!holds) throw new Error(`want that ${what}`);
}

/** Opens a page in a frame the size of a phone. @param {string} src */
export async function open(src) {
  const frame = Object.assign(document.createElement("iframe"), { src, width: "360", height: "500" });
  await new Promise((loaded) => document.body.appendChild(frame).addEventListener("load", loaded));
  const page = /** @type {Document} */ (frame.contentDocument);
  /** @param {string} selector */
  const find = (selector) => /** @type {HTMLElement} */ (page.querySelector(selector));
  return { page, find };
}

/** Posts what came of a reading. @param {() => Promise<void>} read */
export async function report(read) {
  await post(`/outcome?text=${encodeURIComponent(await read().then(() => "passed", String))}`);
}
