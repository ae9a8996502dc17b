// Uses the status page as a reader would.

import { eventually, expect, open, post, report } from "./browser.js";

async function read() {
  const { page, find } = await open("/");
  expect("the style applies", getComputedStyle(page.body).marginTop === "0px");

  const evidence = find(".card .more");
  const keys = find("#by-requests details");
  evidence.setAttribute("open", "");
  keys.setAttribute("open", "");
  find(".scroll").scrollLeft = 40;
  find("#by-writes").scrollIntoView();
  const top = find("#by-writes").getBoundingClientRect().top;

  await post("/worsen");
  await eventually("the new load and incident appear", () => page.title.startsWith("2 incidents") && find("#by-writes").innerText.includes("7,000"));
  for (const details of [evidence, keys]) expect("details stay open", details.isConnected && details.hasAttribute("open"));
  expect("the new incident's evidence is closed", !find(".card .more").hasAttribute("open"));
  expect("the table stays scrolled", find(".scroll").scrollLeft === 40);
  expect("the reader stays in place", Math.abs(find("#by-writes").getBoundingClientRect().top - top) < 2);
  expect("a key stays text", page.images.length === 0 && find(".card h2").innerText.includes("<script>"));
  expect("the page fits a phone", page.documentElement.scrollWidth <= 360);

  await post("/fail");
  await eventually("the page says that it is out of touch", () => !find("#offline").hidden);
}

await report(read);
