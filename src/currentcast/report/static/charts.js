/* Line, bar and availability charts, on BokehJS. */
/* global Bokeh, DAY_MS, element, HOUR_MS, painters, readable, recall, remember, timeWords, utc, written */
/* exported bandChart, onTap */
"use strict";

const INK = "#15283a";
const MUTED = "#566879";
const FONT = "system-ui, Arial, sans-serif";
const DASHES = { solid: [], dashed: [8, 4], dotted: [2, 3], dotdash: [8, 3, 2, 3] };
const field = (name) => ({ field: name });
const table = (data) => new Bokeh.ColumnDataSource({ data });

/** ColorBrewer scales, which are safe for colour-blind readers; all but `lines` are light enough for arrows. */
const PALETTES = Object.fromEntries(
  Object.entries({
    sea: ["#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#2f6fba"],
    error: ["#ffffe5", "#fff7bc", "#fee391", "#fec44f", "#fe9929", "#ec7014", "#cc4c02"],
    lines: ["#a6c3dc", "#74a9cf", "#3690c0", "#0570b0", "#045a8d", "#023858"],
    difference: ["#2166ac", "#67a9cf", "#d1e5f0", "#f7f7f7", "#fddbc7", "#ef8a62", "#b2182b"],
    share: ["#f7fbff", "#deebf7", "#c6dbef", "#9ecae1", "#6baed6", "#4292c6", "#2171b5"],
  }).map(([name, stops]) => [name, { stops, colours: Bokeh.Palettes.interp_palette(stops, 64) }]),
);

function newFigure(options) {
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    tools: [],
    toolbar_location: null,
    outline_line_color: null,
    context_menu: null,
    min_border_right: 12,
    ...options,
  });
  for (const axis of [...figure.xaxes, ...figure.yaxes]) {
    axis.setv({
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_label_text_color: MUTED,
      major_label_text_font: FONT,
      axis_label_text_color: MUTED,
      axis_label_text_font: FONT,
      axis_label_text_font_size: "12px",
      axis_label_text_font_style: "normal",
    });
  }
  for (const grid of [...figure.xgrids, ...figure.ygrids]) grid.grid_line_color = "#e9eef2";
  return figure;
}

function setTicker(figure, ticker) {
  figure.xaxes[0].ticker = figure.xgrids[0].ticker = ticker;
}

/** Writes ticks with a function. Bokeh's own way to do that needs `eval`, which the page forbids. */
function tickFormatter(write) {
  return Object.assign(new Bokeh.BasicTickFormatter(), { doFormat: (ticks) => ticks.map(write) });
}

/** Tick evenly at midnight UTC, or within a short span by hours. Bokeh's own ticks start anew each month, and collide there. */
function setDayTicks(figure, [start, end], pixels) {
  const days = (end - start) / DAY_MS;
  const step = Math.ceil(days / Math.max((pixels - 70) / (days > 300 ? 95 : 55), 1));
  const interval = days < 2 ? (pixels < 600 ? 12 : 6) * HOUR_MS : step * DAY_MS;
  setTicker(figure, new Bokeh.SingleIntervalTicker({ interval }));
  figure.xaxes[0].formatter = tickFormatter((time) => {
    const { day, year, clock } = timeWords(time);
    return days < 2 ? `${day}, ${clock}` : days > 300 ? `${day} ${year}` : day;
  });
}

/** Bokeh calls the second of two quick taps a double tap, however far apart they are. */
function onTap(figure, run) {
  for (const name of ["tap", "doubletap"]) figure.on_event(name, run);
}

function hover(figure, renderers, tooltips = "@tip") {
  figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips, line_policy: "nearest", visible: false }));
}

/** Add a legend entry, which hides and shows its renderers when pressed. */
function legendEntry(legend, { name, colour, dash }, renderers) {
  const choice = `${legend.closest("[id]").id}-${name}`;
  const usual = renderers[0].visible;
  const entry = element("button", legend);
  element("i", entry, dash).style.color = colour;
  entry.append(name);
  function show(visible) {
    renderers.forEach((renderer) => (renderer.visible = visible));
    entry.ariaPressed = visible;
  }
  show(recall(choice) ? recall(choice) === "on" : usual);
  entry.addEventListener("click", () => {
    const visible = !renderers[0].visible;
    show(visible);
    remember(choice, visible === usual ? null : ["off", "on"][+visible]);
  });
}

/** Show a colour scale under a chart, and return the mapper that goes with it. */
function colourScale(host, { palette, low, high, label, exceeded }) {
  const scale = element("div", host, "scale");
  scale.append(label);
  const bar = element("span", scale, "gradient", low ? `${exceeded ? "≤ " : ""}−${-low}` : "0");
  element("i", bar).style.background = `linear-gradient(90deg, ${PALETTES[palette].stops})`;
  bar.append(exceeded ? `≥ ${high}` : `${high}`);
  const colours = PALETTES[palette].colours;
  return new Bokeh.LinearColorMapper({ palette: colours, low, high, nan_color: "#00000000" });
}

/** A band's outline, in as many pieces as its gaps leave. */
function bandPieces(x, low, high) {
  const pieces = [];
  x.forEach((_, i) => {
    if (isNaN(low[i])) return;
    if (!i || isNaN(low[i - 1])) pieces.push([]);
    pieces.at(-1).push(i);
  });
  const around = (out, back) => pieces.map((rows) => [...rows.map((i) => out[i]), ...rows.toReversed().map((i) => back[i])]);
  return { xs: around(x, x), ys: around(low, high) };
}

/** Whether each value lies between two gaps, and so has no line to show it: as the size of its dot. */
const loneSizes = (values) => values.map((_, i) => (isNaN(values[i - 1]) && isNaN(values[i + 1]) ? 6 : 0));

/** A line within its band along time, with dots for measurements and a rule for one time. */
function bandChart(host, y_axis_label, span, x_axis_label = null) {
  const plot = element("div", host, "plot short");
  const figure = newFigure({ y_axis_label, x_axis_label, x_range: span, min_border_left: 54 });
  setDayTicks(figure, span, host.clientWidth);
  const [dots, line, band] = [{ x: [], y: [] }, { x: [], y: [], size: [] }, { xs: [], ys: [] }].map(table);
  const rule = new Bokeh.Span({ dimension: "height", line_color: "#d55e00", line_width: 1.5 });
  figure.add_layout(rule);
  figure.patches(field("xs"), field("ys"), { source: band, color: "#c7e0f1" });
  const renderers = [
    figure.line(field("x"), field("y"), { source: line, color: "#0072b2", line_width: 2 }),
    figure.scatter(field("x"), field("y"), { source: dots, color: INK, size: 2.5 }),
  ];
  figure.scatter(field("x"), field("y"), { source: line, color: "#0072b2", size: field("size"), line_color: null });
  figure.line(field("x"), field("y"), { source: dots, color: INK, alpha: 0.35 });
  hover(figure, renderers, `${y_axis_label}: @y{0.0[0]}`);
  function setBand(x, y, low, high) {
    line.data = { x, y, size: loneSizes(y) };
    band.data = bandPieces(x, low, high);
  }
  return { figure, plot, dots, rule, setBand, draw: () => Bokeh.Plotting.show(figure, plot) };
}

/** The values of a line chart by position, each with its interval, and the events that are marked on it. */
function lineValues(spec, place) {
  const x = [...new Set([...spec.series, ...spec.marks].flatMap((one) => one.x))].sort((a, b) => a - b);
  function row(index) {
    const values = spec.series.map(({ x: own, y, low, high }) => {
      const i = own.indexOf(x[index]);
      const interval = Number.isFinite(low?.[i]) ? ` (${written(low[i], spec.decimals)} to ${written(high[i], spec.decimals)})` : "";
      return written(y[i], spec.decimals) + interval;
    });
    const events = spec.marks.map((marks) => marks.tip.filter((_, i) => marks.x[i] === x[index]).join("; ") || "–");
    return [place(x[index]), ...values, ...events];
  }
  return { x, row, headings: [spec.y_label, ...[...spec.series, ...spec.marks].map(({ name }) => name)] };
}

painters.lines = (host, spec) => {
  const plot = element("div", host, `plot ${spec.size}`);
  const legend = element("div", host, "legend");
  const figure = newFigure({
    x_axis_label: spec.x_label,
    y_axis_label: spec.y_label,
    x_range: spec.span,
    y_range: new Bokeh.DataRange1d({ ...(spec.signed ? {} : { start: 0 }), only_visible: true }),
    min_border_left: 58, // so that charts above one another line up
  });
  if (spec.time) setDayTicks(figure, spec.span, plot.clientWidth);
  else setTicker(figure, new Bokeh.SingleIntervalTicker({ interval: 12 }));
  if (spec.signed) figure.add_layout(new Bokeh.Span({ location: 0, line_color: INK }));
  const place = (x) => (spec.time ? utc(x) : `+${spec.band ? `${x - spec.band + 1} to ` : ""}${x} h`);
  const renderers = [...spec.series].reverse().map((series) => {
    const tip = series.y.map((y, i) => `${series.name}: ${+y.toPrecision(3)}, ${place(series.x[i])}`);
    const source = table({ x: series.x, y: series.y, tip });
    const style = { source, color: series.colour, visible: !series.hidden };
    const line = { ...style, line_width: series.width, line_dash: { value: DASHES[series.dash] } };
    const band = series.low && { ...style, source: table(bandPieces(series.x, series.low, series.high)), fill_alpha: 0.18, line_alpha: 0 };
    return [
      figure.line(field("x"), field("y"), line),
      figure.scatter(field("x"), field("y"), { ...style, size: loneSizes(series.y), line_color: null }),
      ...(band ? [figure.patches(field("xs"), field("ys"), band)] : []),
    ];
  }).reverse();
  spec.series.forEach((series, index) => legendEntry(legend, series, renderers[index]));
  hover(figure, renderers.flatMap((own) => own.slice(0, 2)));
  for (const marks of spec.marks) {
    const style = { source: table({ x: marks.x, tip: marks.tip }), color: marks.colour };
    const rules = figure.vspan(field("x"), { ...style, alpha: 0.3 });
    const signs = figure.scatter(field("x"), 0, { ...style, marker: marks.shape, size: 12, level: "overlay" });
    legendEntry(legend, { ...marks, dash: marks.shape }, [rules, signs]);
    hover(figure, [signs]);
  }
  readable(host, [{ figure, plot }], { name: host.id, ...lineValues(spec, place) });
  return Bokeh.Plotting.show(figure, plot);
};

painters.bars = (host, spec) => {
  const plot = element("div", host, `plot ${spec.size}`);
  const legend = element("div", host, "legend");
  const figure = newFigure({
    x_axis_label: spec.x_label,
    y_axis_label: spec.y_label,
    x_range: [-0.6, spec.series[0].y.length - 0.4],
    y_range: new Bokeh.DataRange1d({ start: 0 }),
    min_border_left: 56,
  });
  figure.xgrids[0].visible = false;
  setTicker(figure, new Bokeh.BasicTicker({ min_interval: 1, desired_num_ticks: Math.ceil(plot.clientWidth / 45) }));
  const width = 0.8 / spec.series.length;
  const renderers = spec.series.map((series, index) => {
    const source = table({
      x: series.y.map((_, i) => i - 0.4 + width * (index + 0.5)),
      y: series.y,
      tip: series.y.map((y, i) => `${series.name}, pattern ${i}: ${y.toFixed(1)}`),
    });
    const style = { fill_color: series.colour, line_color: null };
    const bars = figure.vbar({ x: field("x"), top: field("y"), width, source, ...style });
    legendEntry(legend, { ...series, dash: "block" }, [bars]);
    return bars;
  });
  hover(figure, renderers);
  readable(host, [{ figure, plot }], {
    name: host.id,
    x: [...spec.series[0].y.keys()],
    headings: [spec.y_label, ...spec.series.map(({ name }) => name)],
    row: (unit) => [`Pattern ${unit}`, ...spec.series.map(({ y }) => written(y[unit], 1))],
  });
  return Bokeh.Plotting.show(figure, plot);
};

painters.strips = (host, spec) => {
  const plot = element("div", host, "plot");
  plot.style.height = `${60 + spec.names.length * (spec.names.length > 8 ? 18 : 34)}px`;
  const span = [spec.start, spec.start + spec.values[0].length * HOUR_MS];
  const figure = newFigure({
    x_axis_label: "Time (UTC)",
    x_range: span,
    y_range: new Bokeh.FactorRange({ factors: [...spec.names].reverse() }),
  });
  figure.ygrids[0].visible = false;
  setDayTicks(figure, span, plot.clientWidth);
  // Each run of equal hours is one bar.
  const data = { name: [], left: [], right: [], value: [], tip: [] };
  spec.values.forEach((row, index) =>
    row.forEach((value, column) => {
      const start = spec.start + column * HOUR_MS;
      if (isNaN(value)) return;
      if (value !== row[column - 1]) {
        data.name.push(spec.names[index]);
        data.left.push(start);
        data.value.push(value);
        data.tip.push(`${spec.names[index]}: ${value ? value.toFixed(spec.decimals) : "none"}, from ${utc(start)}`);
      }
      data.right[data.left.length - 1] = start + HOUR_MS;
    }),
  );
  const mapper = colourScale(host, spec.scale);
  // Off the air must stand out from merely few.
  mapper.setv({ low: 1e-6, low_color: "#d55e00" });
  const legend = element("span", element("div", host.querySelector(".scale"), "legend"));
  element("i", legend, "block").style.color = "#d55e00";
  legend.append("Nothing received");
  const colour = { field: "value", transform: mapper };
  const strips = figure.hbar({
    ...{ y: field("name"), left: field("left"), right: field("right"), height: 0.75 },
    ...{ source: table(data), fill_color: colour, line_color: colour },
  });
  hover(figure, [strips]);
  const x = Array.from(spec.values[0], (_, column) => spec.start + (column + 0.5) * HOUR_MS);
  readable(host, [{ figure, plot }], {
    name: host.id,
    x,
    headings: [spec.scale.label, ...spec.names],
    row: (column) => [utc(x[column] - HOUR_MS / 2), ...spec.values.map((row) => (row[column] === 0 ? "none" : written(row[column], spec.decimals)))],
  });
  return Bokeh.Plotting.show(figure, plot);
};
