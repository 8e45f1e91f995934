// A benchmark's `report.html`.

import { $, element, table } from "../dom.js";
import { content } from "./page.js";

function scrolling([head, ...rows]) {
  const box = element("div", "card wide", table(head, rows));
  return Object.assign(box, { tabIndex: 0 });
}

function figure({ svg, caption }) {
  const picture = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: caption });
  return element("figure", "card", picture, element("figcaption", "muted", caption));
}

$("#warnings").append(...content.warnings.map((text) => element("p", "note warning", text)));
$("#tables").append(...content.tables.map(scrolling));
$("#method").append(content.method);
$("#figures").append(...content.plots.map(figure));
$("#notes").append(...content.notes.map((text) => element("p", "", text)));
