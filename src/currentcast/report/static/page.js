/* Finds each chart's JSON in the page and draws it once it is shown. */
/* global Bokeh, rememberChoice, rememberFold */
/* exported DAY_MS, utc */
"use strict";

/** Drawing functions by chart kind; the other scripts add to it. */
const painters = {};
const HOUR_MS = 3600e3;
const DAY_MS = 24 * HOUR_MS;

/** Undo `charts.pack`: deflated 16-bit integers become rows of floats, with NaN where missing. */
async function unpack({ packed, step, width }) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const counts = new Int16Array(await new Response(stream).arrayBuffer());
  const values = new Float32Array(counts.length);
  for (let i = 0; i < counts.length; i++) values[i] = counts[i] === -32768 ? NaN : counts[i] * step;
  return Array.from({ length: values.length / width }, (_, row) =>
    values.subarray(row * width, (row + 1) * width),
  );
}

/** Unpack every packed array in a chart's description. JSON has no NaN, so null stands for it. */
async function revive(value) {
  if (value === null) return NaN;
  if (typeof value !== "object") return value;
  if ("packed" in value) return unpack(value);
  for (const key of Object.keys(value)) {
    if (typeof value[key] === "object") value[key] = await revive(value[key]);
  }
  return value;
}

function element(tag, parent, className = "", text = "") {
  return parent.appendChild(
    Object.assign(document.createElement(tag), { className, textContent: text }),
  );
}

/** The words of a time in UTC. `Intl` would take longer to start than a chart takes to draw. */
function timeWords(milliseconds) {
  const [weekday, day, month, year, clock] = new Date(milliseconds).toUTCString().split(/,? /);
  return { weekday, day: `${Number(day)} ${month}`, year, clock: clock.slice(0, 5) };
}

function utc(milliseconds) {
  const { weekday, day, clock } = timeWords(milliseconds);
  return `${weekday} ${day}, ${clock} UTC`;
}

async function drawShown() {
  document.body.dataset.drawn = "no";
  for (const host of document.querySelectorAll("[data-chart]")) {
    if (host.closest("[hidden]") || host.spec) continue;
    Bokeh.logger.set_level("warn");
    host.spec = JSON.parse(host.querySelector("script").textContent);
    await painters[host.dataset.chart](host, await revive(host.spec));
  }
  document.body.dataset.drawn = "yes";
}

/** Put a button after a command, which copies it. */
function offerCopy(command) {
  const button = element("button", command.parentNode, "copy", "Copy");
  command.after(button);
  button.ariaLabel = `Copy ${command.textContent}`;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // plain HTTP has no clipboard
    }
  });
}

addEventListener("DOMContentLoaded", () => {
  for (const select of document.querySelectorAll("select[data-switch]")) {
    const views = select.closest("section").querySelectorAll("[data-view]");
    const show = () => views.forEach((view, index) => (view.hidden = index !== select.selectedIndex));
    rememberChoice(select, select.dataset.switch);
    show();
    select.addEventListener("change", () => {
      show();
      drawShown();
    });
  }
  document.querySelectorAll("details[id]").forEach((fold) => rememberFold(fold, fold.id));
  document.querySelectorAll("code.command").forEach(offerCopy);
  drawShown();
});
