// A benchmark's `report.html`.

import { $, element, table } from "../dom.js";
import { content } from "./page.js";

const scrolling = ([head, ...rows]) => Object.assign(element("div", "card wide", table(head, rows)), { tabIndex: 0 });

function figure({ svg, caption }) {
  const picture = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: caption });
  return element("figure", "card", picture, element("figcaption", "muted", caption));
}

document.body.dataset.view = "benchmark";
$("#benchmark-view").append(
  ...content.warnings.map((text) => element("p", "note warning", text)),
  ...content.tables.map(scrolling),
  element("p", "muted", content.method),
  ...content.plots.map(figure),
  element("h2", "", "Runs"),
  ...content.notes.map((text) => element("p", "", text)),
);
