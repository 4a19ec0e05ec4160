/* Brings a chart's values within reach of a finger and of the keyboard, and lists them in a table. */
/* global Bokeh, element, MUTED, onTap, rememberFold */
/* exported readable, written */
"use strict";

const written = (value, decimals) => (Number.isFinite(value) ? value.toFixed(decimals).replace("-", "−") : "–");

/**
 * `charts` are {figure, plot} that share the positions `x` along their axis. `row(i)` gives the texts
 * at x[i], one for each heading. Returns a function to call when those have changed.
 */
function readable(host, charts, { name, x, headings, row }) {
  const reading = element("p", host, "reading");
  reading.role = "status";
  const fold = element("details", host, "values");
  element("summary", fold, "", "Show the values");
  const box = element("div", fold, "scroll tall");
  box.tabIndex = 0;
  let chosen = -1;

  const rules = charts.map(({ figure, plot }) => {
    const rule = new Bokeh.Span({ dimension: "height", line_color: MUTED, line_dash: [3, 3] });
    figure.add_layout(rule);
    onTap(figure, (tap) => {
      choose(x.reduce((best, at, i) => (Math.abs(at - tap.x) < Math.abs(x[best] - tap.x) ? i : best), 0));
    });
    Object.assign(plot, { tabIndex: 0, role: "group", ariaLabel: "Chart. The left and right keys read its values." });
    plot.addEventListener("keydown", (event) => {
      const next = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: x.length - 1 }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      choose(Math.max(0, Math.min(next, x.length - 1)));
    });
    return rule;
  });

  function choose(index) {
    chosen = index;
    rules.forEach((rule) => (rule.location = x[index]));
    const [place, ...texts] = row(index);
    const known = texts.map((text, i) => text !== "–" && `${headings[i + 1]}: ${text}`).filter(Boolean);
    reading.textContent = `${place}. ${known.join("; ") || "No value"}.`;
  }

  function list() {
    box.replaceChildren();
    if (!fold.open) return;
    const table = element("table", box, "numbers");
    const head = element("tr", element("thead", table));
    headings.forEach((heading) => element("th", head, "", heading));
    const body = element("tbody", table);
    x.forEach((_, index) => {
      const line = element("tr", body);
      row(index).forEach((text, column) => element(column ? "td" : "th", line, "", text));
    });
  }

  rememberFold(fold, `${name}-values`);
  fold.addEventListener("toggle", list);
  return () => {
    if (chosen >= 0) choose(chosen);
    list();
  };
}
