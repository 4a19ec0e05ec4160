/* Works out every age from the reader's clock, and reloads the page when a newer one is published. */
/* global HOUR_MS */
/* exported published */
"use strict";

const TICK_MS = 10e3;
const LOOK_MS = 60e3;

/** A replay is a story of its own time, in which the clock stands still. */
const now = () => Date.parse(document.body.dataset.stopped) || Date.now();
const hasCome = (time) => now() >= Date.parse(time);

function duration(hours) {
  const [count, unit] = hours < 72 ? [hours, "hour"] : [Math.floor(hours / 24), "day"];
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

/** How long ago a time is. `form` is "old", "ago", or "" for the bare length. */
function age(time, form) {
  const hours = Math.floor((now() - time) / HOUR_MS);
  if (hours < 0) return `in ${duration(-hours)}`;
  if (hours === 0 && form) return form === "old" ? "This hour" : "this hour";
  return `${duration(hours)} ${form}`.trim();
}

function tick() {
  for (const span of document.querySelectorAll("[data-age]")) {
    const text = age(Date.parse(span.dataset.age), span.dataset.form);
    if (span.textContent !== text) span.textContent = text; // or a screen reader would repeat it
  }
  // Of several texts, the first whose time has come is shown.
  for (const group of document.querySelectorAll("[data-timed]")) {
    const shown = [...group.children].find(({ dataset }) => !dataset.from || hasCome(dataset.from));
    for (const child of group.children) child.hidden = child !== shown;
  }
  for (const part of document.querySelectorAll("[data-late]")) {
    part.classList.toggle("late", hasCome(part.dataset.late));
  }
  dispatchEvent(new Event("tick"));
}

/** Called by edition.js, which is written after the pages. */
function published(edition) {
  // Once for each edition: while an upload is under way, the two differ whatever we do.
  if (edition === document.body.dataset.edition || edition === history.state?.reloadedFor) return;
  history.replaceState({ reloadedFor: edition }, "");
  location.reload();
}

/** A script, because a page on disk may load nothing else. */
function lookForEdition() {
  if (!document.body.dataset.edition || document.hidden) return;
  const script = document.createElement("script");
  script.src = `edition.js?${Date.now()}`;
  script.onload = script.onerror = () => script.remove();
  document.head.append(script);
}

tick();
setInterval(tick, TICK_MS);
setInterval(lookForEdition, LOOK_MS);
// Timers sleep while a tab is hidden or a phone is locked.
document.addEventListener("visibilitychange", () => {
  tick();
  lookForEdition();
});
