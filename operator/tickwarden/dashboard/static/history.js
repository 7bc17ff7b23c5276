// A job's year: a calendar of outcomes, one day's runs, and duration and memory by day.

import { h, svg } from "./dom.js";
import { bytes, clock, count, sentence, spaced, took } from "./format.js";
import { badge, card, logLink, muted, stateOf, table, unseen } from "./parts.js";
import { linkWith } from "./route.js";

const DAY = 86400000;
const WEEKS = 57; // A history has 400 days.
const STEP = 14;
const [LEFT, TOP] = [28, 14];
// The worst first. The sign is drawn in the cell, so that nothing is told by colour alone.
const OUTCOMES = { failed: ["bad", "✕"], missed: ["warn", "!"], unknown: ["quiet", "?"], succeeded: ["good", ""] };

const dateOf = (at, zone) => clock(at, zone).slice(0, 10);
const numberOf = (date) => Date.parse(date) / DAY;
const dateAt = (number) => new Date(number * DAY).toJSON().slice(0, 10);
const worstOf = (day) => Object.keys(OUTCOMES).find((outcome) => day?.[outcome] > 0);
const inWords = (day) =>
  Object.keys(OUTCOMES).filter((outcome) => day[outcome]).reverse()
    .map((outcome) => `${day[outcome].toLocaleString("en")} ${outcome}`).join(", ");

export function historyCards(job, { data, failure }, route, now) {
  const { zone } = job.timeline;
  if (!data?.days.length) {
    const words = failure?.message ? sentence(failure.message) : data ? `No slot has been counted yet. ${data.delay}` : "Loading…";
    return card("History", null, muted(words));
  }
  const chosen = /^\d{4}-\d\d-\d\d$/.test(route.options.day) && numberOf(route.options.day) ? route.options.day : data.days.at(-1).date;
  const today = numberOf(dateOf(now, zone));
  const summary = h("span", { class: "muted" }, `${count(data.totals.slots, "slot")}: ${inWords(data.totals)}`);
  return [
    card("History", summary, data.note && muted(sentence(data.note)),
      h("div", { class: "year" }, calendar(data.days, today, chosen)), legend(), oneDay(job, data, chosen),
      h("p", { class: "muted small" }, data.delay)),
    h("div", { class: "pair", "data-key": "by-day" },
      card("Duration by day", null, durationsByDay(data, today)),
      card("Peak memory by day", null, memoryByDay(data.days, today, job.memoryLimitBytes))),
  ];
}

function calendar(days, today, chosen) {
  const byDate = new Map(days.map((day) => [day.date, day]));
  const first = today - ((today + 3) % 7) - 7 * WEEKS; // a Monday
  const place = (number) => ({ x: LEFT + STEP * Math.floor((number - first) / 7), y: TOP + STEP * ((number - first) % 7) });
  const cell = (number) => {
    const [date, { x, y }] = [dateAt(number), place(number)];
    const day = byDate.get(date);
    const [tone, sign] = OUTCOMES[worstOf(day)] ?? ["empty", ""];
    const box = svg("rect", { class: tone, x, y, width: 12, height: 12, rx: 2 });
    if (!day) return box;
    const words = `${date}: ${inWords(day)}`;
    return svg("a", { href: linkWith({ day: date }), tabindex: -1, "aria-label": words, "aria-current": date === chosen && "true" },
      svg("title", {}, words), box, sign && svg("text", { class: "sign-of-day", x: x + 6, y: y + 9.3 }, sign));
  };
  const numbers = Array.from({ length: today - first + 1 }, (_, index) => first + index);
  const month = (number) =>
    svg("text", { x: place(number).x, y: 9 }, new Date(number * DAY).toLocaleString("en", { month: "short", timeZone: "UTC" }));
  return svg("svg", { viewBox: `0 0 ${LEFT + STEP * (WEEKS + 2)} ${TOP + STEP * 7}`, role: "group", "aria-label": "Calendar" },
    ["Mon", "Wed", "Fri"].map((name, row) => svg("text", { x: 0, y: TOP + 9 + 2 * STEP * row }, name)),
    numbers.filter((number) => dateAt(number).endsWith("-01")).map(month),
    numbers.map(cell));
}

const legend = () =>
  h("p", { class: "legend of-days", "aria-hidden": "true" },
    Object.entries(OUTCOMES).reverse().map(([outcome, [tone, sign]]) => h("span", {}, h("i", { class: tone }, sign), sentence(outcome))),
    h("span", {}, h("i", { class: "empty" }), "No slot"),
    h("span", {}, "A day shows its worst slot."));

function oneDay(job, { days, runs, unsuccessful }, date) {
  const { zone } = job.timeline;
  const index = days.findIndex((day) => day.date === date);
  const timeOf = (run) => run.scheduledTime ?? run.startTime ?? run.endTime;
  const known = [...new Map([...job.runs, ...runs].map((run) => [run.id, run])).values()];
  const attempts = known.filter((run) => run.result !== "Missed" && dateOf(timeOf(run), zone) === date);
  const stretches = unsuccessful.filter(({ from, to, slots }) =>
    dateOf(from, zone) <= date && date <= dateOf(to, zone) && !(slots === 1 && attempts.some((run) => run.scheduledTime === from)));
  const row = (at, key, word, seconds, notes, run) =>
    [at, h("tr", { "data-key": key },
      h("td", {}, badge(word)), h("th", { scope: "row" }, clock(at, zone)), h("td", {}, seconds != null && took(seconds)),
      h("td", { class: "muted" }, notes.filter(Boolean).join(" · ")),
      h("td", {}, run && h("div", { class: "buttons" }, logLink({ run }, clock(at, zone)))))];
  const rows = [
    ...attempts.map((run) => row(timeOf(run), run.id, stateOf(run), run.durationSeconds, [
      run.attempt > 1 && `attempt ${run.attempt}`, run.message,
      run.peakMemoryBytes && `${bytes(run.peakMemoryBytes)} of memory`, run.cpuSeconds && `${took(run.cpuSeconds)} of CPU`,
    ], run.id)),
    ...stretches.map(({ from, to, slots, outcome, reason }) => row(from, `from ${from}`, sentence(outcome), null,
      [slots > 1 && `${count(slots, "slot")}, until ${clock(to, zone)}`, spaced(reason)], outcome === "failed" && from)),
  ].sort(([a], [b]) => b.localeCompare(a)).map(([, element]) => element);
  const step = (day, words) => day && h("a", { class: "button", "data-key": words, href: linkWith({ day: day.date }) }, words);
  const unlisted = (days[index]?.succeeded ?? 0) - attempts.filter((run) => run.result === "Succeeded").length;
  return h("section", { class: "day", "aria-label": "Day" },
    h("header", {}, h("h3", {}, date), h("span", { class: "muted" }, index < 0 ? "No slot" : inWords(days[index])),
      h("div", { class: "buttons" }, step(days[index - 1], "Earlier"), step(days[index + 1], "Later"))),
    rows.length > 0 && table("Runs of the day", ["Result", "Slot", "Took", "Notes", unseen("Actions")], rows),
    index >= 0 && !rows.length ? muted("Only the totals of this day are kept, and no output.") :
      unlisted > 0 && muted(`Of ${count(unlisted, "older run")} that succeeded, only the totals are kept, and no output.`));
}

function durationsByDay({ days, totals }, today) {
  const timed = days.filter((day) => day.medianSeconds != null);
  if (!timed.length) return muted("No run has succeeded yet.");
  const summary = `Median ${took(totals.medianSeconds)}, longest ${took(totals.maxSeconds)}`;
  const words = (day) => `${day.date}: median ${took(day.medianSeconds)}, longest ${took(day.maxSeconds)}`;
  return [
    byDay(timed, today, totals.maxSeconds, took, summary, (day) => [["good faint", day.maxSeconds], ["good", day.medianSeconds]], words),
    h("p", { class: "muted small" }, `${summary}, of the runs that succeeded. The pale part is a day's longest.`),
  ];
}

function memoryByDay(days, today, limit) {
  const measured = days.filter((day) => day.peakMemoryBytes);
  if (!measured.length) return muted("Only a ScheduledJob in Command mode measures its memory.");
  const most = Math.max(...measured.map((day) => day.peakMemoryBytes));
  const summary = `At most ${bytes(most)}. ${limit ? `The dashed line is the present limit, ${bytes(limit)}` : "The job has no memory limit"}`;
  const bars = (day) => [[limit && day.peakMemoryBytes >= 0.85 * limit ? "warn" : "busy", day.peakMemoryBytes]];
  return [
    byDay(measured, today, Math.max(most, limit ?? 0), bytes, summary, bars, (day) => `${day.date}: ${bytes(day.peakMemoryBytes)}`, limit),
    h("p", { class: "muted small" }, `${summary}.`),
  ];
}

function byDay(days, today, top, format, summary, bars, words, limit) {
  const first = Math.min(numberOf(days[0].date), today - 29);
  const width = Math.max(today, numberOf(days.at(-1).date)) - first + 1;
  const share = (value) => Math.max((100 * value) / (top || 1), 1);
  const column = (day) =>
    svg("g", {}, svg("title", {}, words(day)), bars(day).map(([tone, value]) =>
      svg("rect", { class: tone, x: numberOf(day.date) - first, width: width > 100 ? 1 : 0.8, y: 100 - share(value), height: share(value) })));
  return [
    h("div", { class: "plot" },
      h("span", { class: "scale", "aria-hidden": "true" }, h("span", {}, format(top)), h("span", {}, "0")),
      svg("svg", { class: "bars by-day", viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img", "aria-label": summary },
        days.map(column), limit && svg("line", { class: "limit", x1: 0, x2: width, y1: 100 - share(limit), y2: 100 - share(limit) }))),
    h("span", { class: "axis" }, h("span", {}, dateAt(first)), h("span", {}), h("span", {}, "today")),
  ];
}
