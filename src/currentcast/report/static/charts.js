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
    if (axis.formatter instanceof Bokeh.DatetimeTickFormatter) {
      const clock = "%d %b\n%H:%M";
      axis.formatter.setv({ minutes: clock, hourmin: clock, hours: clock, days: "%d %b", months: "%b %Y" });
      axis.formatter.setv({ context: null });
    }
  }
  for (const grid of [...figure.xgrids, ...figure.ygrids]) grid.grid_line_color = "#e9eef2";
  return figure;
}

function setTicker(figure, ticker) {
  figure.xaxes[0].ticker = figure.xgrids[0].ticker = ticker;
}

function hover(figure, renderers, tooltips = "@tip") {
  figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips, line_policy: "nearest", visible: false }));
}

/** Add a legend entry, which hides and shows its renderers when pressed. */
function legendEntry(legend, { name, colour, dash }, renderers) {
  const entry = element("button", legend);
  element("i", entry, dash).style.color = colour;
  entry.append(name);
  entry.ariaPressed = true;
  entry.addEventListener("click", () => {
    const visible = !renderers[0].visible;
    renderers.forEach((renderer) => (renderer.visible = visible));
    entry.ariaPressed = visible;
  });
}

/** Show a colour scale under a chart, and return the mapper that goes with it. */
function colourScale(host, { palette, high, label }) {
  const scale = element("div", host, "scale");
  scale.append(label);
  const bar = element("span", scale, "gradient", "0");
  element("i", bar).style.background = `linear-gradient(90deg, ${PALETTES[palette].stops})`;
  bar.append(`${high}`);
  const colours = PALETTES[palette].colours;
  return new Bokeh.LinearColorMapper({ palette: colours, low: 0, high, nan_color: "#00000000" });
}

painters.lines = (host, spec) => {
  const plot = element("div", host, `plot ${spec.size}`);
  const legend = element("div", host, "legend");
  const figure = newFigure({
    x_axis_type: spec.time ? "datetime" : "linear",
    x_axis_label: spec.x_label,
    y_axis_label: spec.y_label,
    x_range: new Bokeh.DataRange1d({ range_padding: 0.02, default_span: spec.time ? 96 * HOUR_MS : 2 }),
    y_range: new Bokeh.DataRange1d(spec.from_zero ? { start: 0 } : {}),
  });
  if (!spec.time) setTicker(figure, new Bokeh.SingleIntervalTicker({ interval: 12 }));
  else figure.xaxes[0].ticker.desired_num_ticks = Math.ceil(plot.clientWidth / 110);
  const place = (x) => (spec.time ? utc(x) : `+${x} h`);
  const renderers = [...spec.series].reverse().map((series) => {
    const tip = series.y.map((y, i) => `${series.name}: ${+y.toPrecision(3)}, ${place(series.x[i])}`);
    const source = table({ x: series.x, y: series.y, tip });
    const style = { source, color: series.colour };
    const line = { ...style, line_width: series.width, line_dash: DASHES[series.dash] };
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
    const style = { line_color: marks.colour, line_dash: DASHES[marks.dash], line_width: 2 };
    const spans = figure.vspan(field("x"), { source: table({ x: marks.x, tip: marks.tip }), ...style });
    legendEntry(legend, marks, [spans]);
    hover(figure, [spans]);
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
  const length = spec.values[0].length * spec.step_ms;
  const figure = newFigure({
    x_axis_type: "datetime",
    x_axis_label: "Time (UTC)",
    x_range: [spec.start, spec.start + length],
    y_range: new Bokeh.FactorRange({ factors: [...spec.names].reverse() }),
  });
  figure.ygrids[0].visible = false;
  const data = { name: [], x: [], value: [], tip: [] };
  spec.values.forEach((row, index) =>
    row.forEach((value, column) => {
      const start = spec.start + column * spec.step_ms;
      data.name.push(spec.names[index]);
      data.x.push(start + spec.step_ms / 2);
      data.value.push(value);
      data.tip.push(`${spec.names[index]}: ${value ? value.toFixed(0) : "none"}, from ${utc(start)}`);
    }),
  );
  const mapper = colourScale(host, spec.scale);
  // Off the air must stand out from merely few.
  mapper.setv({ low: 1e-6, low_color: "#d55e00" });
  const legend = element("span", element("div", host.querySelector(".scale"), "legend"));
  element("i", legend, "block").style.color = "#d55e00";
  legend.append("Nothing received");
  const strips = figure.rect({
    ...{ x: field("x"), y: field("name"), width: spec.step_ms * 1.3, height: 0.8, dilate: true },
    ...{ source: table(data), fill_color: { field: "value", transform: mapper }, line_color: null },
  });
  hover(figure, [strips]);
  return Bokeh.Plotting.show(figure, plot);
};
