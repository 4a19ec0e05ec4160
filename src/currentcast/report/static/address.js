/* Keeps what the reader has chosen after the # of the address, so that a reload or a copy shows the same. */
/* exported rememberChoice, rememberFold */
"use strict";

const choices = new URLSearchParams(location.hash.slice(1));
let addressTimer = null;

/** The reader's choice, or null. */
const recall = (name) => choices.get(name);

/** Note a choice; null forgets it. */
function remember(name, value) {
  if (value === null) choices.delete(name);
  else choices.set(name, value);
  if (addressTimer === null) writeAddress();
}

/** Browsers refuse an address that changes many times a second, as under a dragged slider. */
function writeAddress() {
  const hash = choices.size ? `#${String(choices).replaceAll("%2C", ",")}` : "";
  addressTimer = null;
  if (hash === location.hash) return;
  history.replaceState(history.state, "", location.href.split("#")[0] + hash);
  if (tooOften()) addressTimer = setTimeout(writeAddress, 400);
}

const writtenAt = [];

function tooOften() {
  writtenAt.push(performance.now());
  return writtenAt.length > 20 && writtenAt.at(-1) - writtenAt.shift() < 10e3;
}

/** By the option's value, which outlives a change in their order. */
function rememberChoice(select, name) {
  if ([...select.options].some(({ value }) => value === recall(name))) select.value = recall(name);
  select.addEventListener("change", () => remember(name, select.value));
}

function rememberFold(details, name) {
  details.open = recall(name) === "open";
  details.addEventListener("toggle", () => remember(name, details.open ? "open" : null));
}

// An address that is pasted into this very tab.
addEventListener("hashchange", () => location.reload());
