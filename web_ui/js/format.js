// Numbers and times, in words.

const CHOICES = { left: "left is better", right: "right is better", equal: "equally good", neither: "neither", skip: "can’t tell" };

/** Of a label, or of an answer as it is sent. */
export const inWords = ({ choice, best, worst }) =>
  Number.isInteger(best) ? `clip ${best + 1} is best, ${worst + 1} is worst` : CHOICES[choice];

/** Of a run's status, as the server names it. */
export const stateName = (status) => (status === "interrupted" ? "stopped" : status);

export const capitalised = (text) => text.replace(/^[a-z]/, (letter) => letter.toUpperCase());
export const withMinus = (number) => String(number).replace("-", "−");
export const whole = (value) => value.toLocaleString("en");
export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const score = (value) =>
  withMinus(value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 10 ? 2 : 1, signDisplay: "negative" }));
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const finalScore = ({ mean, std, episodes }) => `${score(mean)} (deviation ${score(std)}, ${counted(episodes, "episode")})`;

/** Coarse on purpose: it is an estimate, and should not tick. */
export function roughly(seconds) {
  if (seconds < 8) return "a few seconds";
  if (seconds < 55) return `about ${5 * Math.round(seconds / 5)} seconds`;
  if (seconds < 5400) return `about ${counted(Math.round(seconds / 60), "minute")}`;
  return `about ${counted(Math.round(seconds / 3600), "hour")}`;
}

export const moment = (epochSeconds) =>
  new Date(1000 * epochSeconds).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
