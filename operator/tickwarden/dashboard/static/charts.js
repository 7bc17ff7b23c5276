// The timeline and the chart of durations. Positions are attributes, as the CSP allows no styles.

import { h, svg } from "./dom.js";
import { clock, count, roughly, spaced, took } from "./format.js";
import { toneOf } from "./parts.js";
import { SPANS, linkWith } from "./route.js";

const percent = (share) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(1)}%`;

const MOST_KEPT = 200;
const drawn = new Map();

/** A page has thousands of marks, and an update changes few. */
export function lane(timeline, now, span) {
  const pixel = span / 500;
  const signature = JSON.stringify([timeline, span, Math.floor(now / pixel)]);
  if (drawn.size > MOST_KEPT) drawn.clear();
  if (!drawn.has(signature)) drawn.set(signature, drawLane(timeline, now, span));
  return drawn.get(signature).cloneNode(true);
}

function drawLane({ runs, slots, closed, zone, jitter }, now, span) {
  const share = (at) => Math.min(Math.max(0.5 + (at - now) / (2 * span), 0), 1);
  const x = (at) => percent(share(at));
  const dot = (slot) =>
    svg("circle", { class: "slot", cx: x(slot + jitter), cy: "50%", r: 2 },
      svg("title", {}, `Due ${clock(slot + jitter, zone)} ${zone}`));
  const stretch = (name, { start, end }, words) => {
    const width = percent(Math.max(share(end) - share(start), 0.001));
    return svg("rect", { class: name, x: x(start), width }, svg("title", {}, words));
  };
  // Failures last, so that no success is drawn over one.
  const inOrder = runs.toSorted((a, b) => (b.result === "Succeeded") - (a.result === "Succeeded"));
  const failures = runs.filter((run) => ["bad", "warn"].includes(toneOf(run.result))).length;
  const summary = [
    `${count(runs.length, "past run")}, ${failures} unsuccessful`,
    slots.length ? "more to come" : "none to come",
    count(closed.length, "closed day"),
  ];
  return svg("svg", { class: "lane", role: "img", "aria-label": summary.join("; ") },
    svg("g", {}, closed.map((day) => stretch("closed", day, `Closed ${day.words}`))),
    svg("line", { class: "rail", x1: 0, x2: "100%", y1: "50%", y2: "50%" }),
    svg("line", { class: "now", x1: "50%", x2: "50%", y1: 0, y2: "100%" }),
    svg("g", {}, slots.map(dot)),
    svg("g", {}, inOrder.map((run) =>
      stretch(`run ${toneOf(run.result)}`, run, `${spaced(run.result)}, ${clock(run.start, zone)} ${zone}`))));
}

export const axis = (span) =>
  h("span", { class: "axis" },
    [`${roughly(span)} ago`, "now", `in ${roughly(span)}`].map((label) => h("span", {}, label)));

export const spanPicker = (chosen) =>
  h("nav", { class: "segments", "aria-label": "Span of the timeline" },
    Object.keys(SPANS).map((span) =>
      h("a", { href: linkWith({ span }), "aria-current": span === chosen && "true" }, span)));

const KEYS = { good: "Succeeded", bad: "Failed", warn: "Missed", busy: "Running", due: "Due", shut: "Closed day" };

export const legend = () =>
  h("p", { class: "legend", "aria-hidden": "true" },
    Object.entries(KEYS).map(([name, words]) => h("span", {}, h("i", { class: name }), words)));

export function durations(newestFirst, zone) {
  const runs = newestFirst.filter((run) => run.durationSeconds != null && run.result !== "Running").reverse();
  if (!runs.length) return h("p", { class: "muted" }, "No run has been timed yet.");
  const lengths = runs.map((run) => run.durationSeconds).sort((a, b) => a - b);
  const [median, longest] = [lengths[Math.floor(lengths.length / 2)], lengths.at(-1)];
  const summary = `Median ${took(median)}, longest ${took(longest)}, over ${count(runs.length, "run")}`;
  const step = 1 / Math.max(runs.length, 12);
  const bar = (run, index) => {
    const height = Math.max(run.durationSeconds / (longest || 1), 0.02);
    const place = { x: percent(index * step), width: percent(step * 0.75), y: percent(1 - height) };
    const words = `${spaced(run.result)} in ${took(run.durationSeconds)}, ${clock(run.startTime, zone)}`;
    return svg("rect", { class: toneOf(run.result), ...place, height: percent(height), rx: 2 },
      svg("title", {}, words));
  };
  return [
    h("div", { class: "plot" },
      h("span", { class: "scale", "aria-hidden": "true" }, h("span", {}, took(longest)), h("span", {}, "0")),
      svg("svg", { class: "bars", role: "img", "aria-label": summary }, runs.map(bar))),
    h("p", { class: "muted small" }, `${summary}. Oldest first.`),
  ];
}
