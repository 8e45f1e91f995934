// `audit.html`: the Audit view of one report. Nothing can be changed from it.

import { videoOf } from "../clips.js";
import { $, setText, showText } from "../dom.js";
import { setUpFindings } from "../reports/findings.js";
import { blobOf } from "../reports/gallery.js";
import { content } from "./page.js";

const { report, labels, clips, command } = content;

/** Only the most disputed labels come with their clips. */
function recordOptions({ id }) {
  const failed = clips[id]?.find((clip) => clip.error);
  const videos = () => (failed ? Promise.reject(new Error(failed.error)) : clips[id].map(({ mp4 }) => videoOf(blobOf(mp4))));
  return { videos: id in clips ? videos : null };
}

document.body.dataset.view = "audit";
$("#audit-view .report").hidden = false;
$("#audit-card").dataset.outcome = report.outcome;
showText($("#audit-advice"), report.advice);
showText($("#audit-command"), report.command);
setText($("#to-correct code"), command);
$("#to-correct").hidden = !labels.length;
setUpFindings()(report, labels, recordOptions);
