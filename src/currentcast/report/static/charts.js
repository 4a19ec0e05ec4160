/* Line, bar and availability charts, on BokehJS. */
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

/** Tick evenly at midnight UTC. Bokeh's own ticks start anew each month, and collide there. */
function setDayTicks(figure, [start, end], pixels) {
  const days = (end - start) / DAY_MS;
  const step = Math.ceil(days / Math.max((pixels - 70) / (days > 300 ? 95 : 55), 1));
  setTicker(figure, new Bokeh.SingleIntervalTicker({ interval: step * DAY_MS }));
  const form = { day: "numeric", month: "short", year: days > 300 ? "numeric" : undefined, timeZone: "UTC" };
  figure.xaxes[0].formatter = tickFormatter((time) => new Date(time).toLocaleDateString("en-GB", form));
}

function hover(figure, renderers, tooltips = "@tip") {
  figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips, line_policy: "nearest", visible: false }));
}

/** Add a legend entry, which hides and shows its renderers when pressed. */
function legendEntry(legend, { name, colour, dash }, renderers) {
  const entry = element("button", legend);
  element("i", entry, dash).style.color = colour;
  entry.append(name);
  entry.ariaPressed = renderers[0].visible;
  entry.addEventListener("click", () => {
    const visible = !renderers[0].visible;
    renderers.forEach((renderer) => (renderer.visible = visible));
    entry.ariaPressed = visible;
  });
}

/** Show a colour scale under a chart, and return the mapper that goes with it. */
function colourScale(host, { palette, high, label, exceeded }) {
  const scale = element("div", host, "scale");
  scale.append(label);
  const bar = element("span", scale, "gradient", "0");
  element("i", bar).style.background = `linear-gradient(90deg, ${PALETTES[palette].stops})`;
  bar.append(exceeded ? `≥ ${high}` : `${high}`);
  const colours = PALETTES[palette].colours;
  return new Bokeh.LinearColorMapper({ palette: colours, low: 0, high, nan_color: "#00000000" });
}

painters.lines = (host, spec) => {
  const plot = element("div", host, `plot ${spec.size}`);
  const legend = element("div", host, "legend");
  const figure = newFigure({
    x_axis_label: spec.x_label,
    y_axis_label: spec.y_label,
    x_range: spec.span,
    y_range: new Bokeh.DataRange1d({ start: 0, only_visible: true }),
    min_border_left: 58, // so that charts above one another line up
  });
  if (spec.time) setDayTicks(figure, spec.span, plot.clientWidth);
  else setTicker(figure, new Bokeh.SingleIntervalTicker({ interval: 12 }));
  const place = (x) => (spec.time ? utc(x) : `+${x} h`);
  const renderers = [...spec.series].reverse().map((series) => {
    const tip = series.y.map((y, i) => `${series.name}: ${+y.toPrecision(3)}, ${place(series.x[i])}`);
    const source = table({ x: series.x, y: series.y, tip });
    const style = { source, color: series.colour, visible: !series.hidden };
    const line = { ...style, line_width: series.width, line_dash: { value: DASHES[series.dash] } };
    // A value between two gaps has no line to show it.
    const lone = series.y.map((_, i) => (isNaN(series.y[i - 1]) && isNaN(series.y[i + 1]) ? 6 : 0));
    return [
      figure.line(field("x"), field("y"), line),
      figure.scatter(field("x"), field("y"), { ...style, size: lone, line_color: null }),
    ];
  }).reverse();
  spec.series.forEach((series, index) => legendEntry(legend, series, renderers[index]));
  hover(figure, renderers.flat());
  for (const marks of spec.marks) {
    const style = { source: table({ x: marks.x, tip: marks.tip }), color: marks.colour };
    const rules = figure.vspan(field("x"), { ...style, alpha: 0.3 });
    const signs = figure.scatter(field("x"), 0, { ...style, marker: marks.shape, size: 12, level: "overlay" });
    legendEntry(legend, { ...marks, dash: marks.shape }, [rules, signs]);
    hover(figure, [signs]);
  }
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
      tip: series.y.map((y, i) => `${series.name}, unit ${i}: ${y.toFixed(1)}`),
    });
    const style = { fill_color: series.colour, line_color: null };
    const bars = figure.vbar({ x: field("x"), top: field("y"), width, source, ...style });
    legendEntry(legend, { ...series, dash: "block" }, [bars]);
    return bars;
  });
  hover(figure, renderers);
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
      if (value !== row[column - 1]) {
        data.name.push(spec.names[index]);
        data.left.push(start);
        data.value.push(value);
        data.tip.push(`${spec.names[index]}: ${value ? value.toFixed(0) : "none"}, from ${utc(start)}`);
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
  return Bokeh.Plotting.show(figure, plot);
};
