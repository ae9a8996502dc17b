// Uses the pages as someone on call would. The query names the scene.

import { eventually, expect, open, post, report } from "./browser.js";

const hostileKey = "<img src=x>\"'%41\u202e*";

/** Clicks a button, and returns what its page hands to the clipboard. @param {HTMLElement} button */
function copiedBy(button) {
  let text = "";
  button.ownerDocument.defaultView?.addEventListener("copy", (event) => (text = event.clipboardData?.getData("text/plain") ?? ""), { once: true });
  button.click();
  return text;
}

/** @param {Document} page */
function expectSound(page) {
  expect("strangers' text stays text", page.images.length === 0 && !page.body.innerText.includes("\u202e"));
  expect("the page fits a phone", page.documentElement.scrollWidth <= 360);
}

async function keys() {
  const { page, find } = await open("/");
  const shown = () => [...page.querySelectorAll("#by-requests code")].map((code) => code.textContent?.slice(-1)).join("");
  expect("long keys show their ends", shown() === "123");
  expectSound(page);

  const row = find("#by-requests li");
  const selection = /** @type {Selection} */ (page.getSelection());
  selection.selectAllChildren(find("#by-requests code"));
  await post("/reorder");
  const stamp = () => find(".brand span").textContent;
  for (let refreshes = 0; refreshes < 2; refreshes++) {
    const before = stamp();
    await eventually("the page refreshes", () => stamp() !== before);
  }
  expect("the selection holds the same key", String(selection).endsWith("/1"));
  expect("the list says that it is held", find("#by-requests").matches(".held"));
  selection.removeAllRanges();
  await eventually("the list moves on", () => shown() === "312" && !find("#by-requests").matches(".held"));
  expect("a row moves with its key", find("#by-requests li:nth-child(2)") === row);

  expect("the button copies the whole key", copiedBy(find("#by-requests .copy")) === `/${"path/".repeat(100)}3`);
  find(".card h2 code").click();
  expect("a click on the key leaves the card open", find(".card").hasAttribute("open"));
  expect("the headline's key is copied as it is", copiedBy(find(".card h2 .copy")) === hostileKey && find(".card").hasAttribute("open"));
}

async function card() {
  const { page, find } = await open("/");
  const card = find(".card");
  const top = card.getBoundingClientRect().top;
  const links = [...card.querySelectorAll("a")].map((a) => a.href).join(" ");
  for (const link of ["/incidents/i1", "https://grafana.example/d/", "https://wiki.example/keyheat#hot_key"]) expect(`it links to ${link}`, links.includes(link));
  expect("it has a step for now", card.querySelector(".now") !== null);

  await post("/cool");
  await eventually("it shows that the key has cooled", () => /now has 12 writes.*resolves after 20 s/.test(card.innerText));
  await post("/resolve");
  await eventually("it resolves", () => card.matches(".resolved"));
  expect("it stays open and in place", card.isConnected && card.hasAttribute("open") && card.getBoundingClientRect().top === top);
  expect("it is shown once", page.querySelectorAll(".card").length === 1);
  expect("it asks for nothing now", card.querySelector(".now") === null);
  expect("a new reader finds it among the resolved", (await open("/")).find("#resolved-0 .card") !== null);
}

async function doubts() {
  const unknown = await open("/?source=shpo");
  expect("an unknown source is not taken for another", unknown.find("h1").innerText.includes("no source named shpo") && unknown.find("header.calm, .source") === null);

  const { page, find } = await open("/");
  expect("no count of strained partitions belies the incident", !page.body.textContent?.includes("Strained partitions"));
  const labels = [...page.querySelectorAll(".markers circle")].map((circle) => circle.getBoundingClientRect());
  expect("several changes are labelled", labels.length > 3);
  expect("their labels do not overlap", labels.every((label, i) => i === 0 || label.right <= labels[i - 1].left));

  await post("/fall-silent");
  await eventually("a silent source is marked", () => find(".about h2").textContent?.includes("silent") ?? false);
  expect("its figures are grey", getComputedStyle(find("#keys-0")).filter.includes("grayscale"));

  await post("/change-token");
  await eventually("the page asks for the new token", () => !find("#locked").hidden);
  expect("it reports no outage", Boolean(find("#offline").hidden));
}

async function desk() {
  const body = JSON.stringify({ for: "1h", reason: "forged" });
  await fetch(`${document.body.dataset.replica}/api/v1/silences`, { method: "POST", mode: "no-cors", body }).catch(() => {});

  const list = await open("/incidents");
  expectSound(list.page);
  const { page, find } = await open(/** @type {HTMLAnchorElement} */ (list.find("#found a")).href);
  /** @param {string} name */
  const field = (name) => /** @type {HTMLInputElement} */ (find(`[name=${name}]`));
  field("by").value = "rota";
  find("#silence").click();
  await eventually("a silence needs a reason", () => find("#handle output").innerText.includes("give a reason"));

  field("reason").value = "<img src=y>\u202e";
  find("#ack").click();
  await eventually("the acknowledgement shows", () => /Acknowledged by rota.*<img src=y>/.test(find(".card").innerText));
  expect("a refresh leaves what was typed", field("reason").value.startsWith("<img"));
  find("#silence").click();
  find("#silence").click();
  await eventually("the silence shows", () => find("#silences") !== null && find(".card").innerText.includes("Silenced by rota"));
  expectSound(page);
  find("#silences button").click();
  await eventually("the silence ends", () => find("#silences") === null);
}

/** @type {Record<string, () => Promise<void>>} */
const scenes = { keys, card, doubts, desk };
await report(scenes[new URL(import.meta.url).search.slice(1)]);
