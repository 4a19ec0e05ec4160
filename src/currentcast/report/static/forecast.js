/* The forecast: a map with a slider, and the past and future of one cell. */
"use strict";

const COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split(" ");
const CM_S_PER_KNOT = 51.444;

function describeCurrent(u, v) {
  const speed = Math.hypot(u, v);
  const toward = Math.round((Math.atan2(u, v) * 180) / Math.PI + 360) % 360;
  const knots = (speed / CM_S_PER_KNOT).toFixed(2);
  return `${speed.toFixed(0)} cm/s (${knots} kn) toward ${toward}° ${COMPASS[Math.round(toward / 22.5) % 16]}`;
}

/** One component at a cell: what was measured, then the forecast within its uncertainty. */
function componentChart(host, label, span) {
  const figure = newFigure({
    y_axis_label: `${label} (cm/s)`,
    x_axis_label: label === "Northward" ? "Time (UTC)" : null,
    x_range: span,
    min_border_left: 54,
  });
  setDayTicks(figure, span, host.clientWidth);
  const past = table({ x: [], y: [] });
  const future = table({ x: [], y: [], low: [], high: [] });
  const now = new Bokeh.Span({ dimension: "height", line_color: "#d55e00", line_width: 1.5 });
  figure.add_layout(now);
  figure.varea(field("x"), field("low"), field("high"), { source: future, fill_color: "#c7e0f1" });
  const renderers = [
    figure.line(field("x"), field("y"), { source: future, color: "#0072b2", line_width: 2 }),
    figure.scatter(field("x"), field("y"), { source: past, color: INK, size: 2.5 }),
  ];
  figure.line(field("x"), field("y"), { source: past, color: INK, alpha: 0.35 });
  hover(figure, renderers, "@y{0.0} cm/s");
  return { past, future, now, shown: Bokeh.Plotting.show(figure, element("div", host, "plot short")) };
}

painters.forecast = async (host, spec) => {
  const part = (name) => host.querySelector(`#${name}`);
  const [slider, play, cellBox] = ["lead", "play", "cell"].map(part);
  const valid = spec.leads.map((lead) => spec.issued + lead * HOUR_MS);
  const earlier = spec.measured_u.map((_, row) => spec.measured_start + row * HOUR_MS);
  const map = new CellMap(part("forecast-map"), spec.geo, spec.scale);
  const ring = table({ x: [], y: [] });
  const look = { size: 16, fill_color: null, line_color: "#d55e00", line_width: 2.5 };
  map.figure.scatter(field("x"), field("y"), { source: ring, ...look });
  const span = [earlier[0], valid.at(-1)];
  const charts = {
    u: componentChart(part("cell-charts"), "Eastward", span),
    v: componentChart(part("cell-charts"), "Northward", span),
  };
  let cell = spec.cell;

  function showReading() {
    const row = slider.value - 1;
    const [u, v, radius] = [spec.u, spec.v, spec.radius].map((rows) => rows[row][cell]);
    part("reading").textContent = isNaN(u) ? "No forecast for this cell" : describeCurrent(u, v);
    part("spread").textContent = isNaN(radius)
      ? "Too little has been measured here."
      : `Nine times in ten the current is within ${radius.toFixed(0)} cm/s of this.`;
  }

  function showLead() {
    const row = slider.value - 1;
    const [u, v] = [spec.u[row], spec.v[row]];
    map.update(u.map((east, i) => Math.hypot(east, v[i])), { u, v, full: spec.scale.high });
    part("valid").textContent = slider.ariaValueText = `${utc(valid[row])} (+${spec.leads[row]} h)`;
    part("basis").textContent = spec.notes[row];
    for (const chart of Object.values(charts)) chart.now.location = valid[row];
    showReading();
  }

  function showCell(index) {
    cellBox.value = cell = index;
    const [x, y] = [spec.geo.lon[cell], spec.geo.lat[cell]];
    ring.data = { x: [x], y: [y] };
    part("place").textContent = `${latitude(y)}, ${longitude(x)}`;
    const column = (rows) => rows.map((row) => row[cell]);
    const radius = column(spec.radius);
    for (const [name, chart] of Object.entries(charts)) {
      const middle = column(spec[name]);
      const [low, high] = [-1, 1].map((side) => middle.map((value, i) => value + side * radius[i]));
      chart.past.data = { x: earlier, y: column(spec[`measured_${name}`]) };
      chart.future.data = { x: valid, y: middle, low, high };
    }
    showReading();
  }

  let timer = null;
  play.addEventListener("click", () => {
    const step = () => {
      slider.value = (slider.value % valid.length) + 1;
      showLead();
    };
    timer = timer ? clearInterval(timer) : setInterval(step, 250);
    play.textContent = timer ? "Pause" : "Play";
  });
  slider.addEventListener("input", showLead);
  cellBox.addEventListener("input", () => cellBox.value && cellBox.validity.valid && showCell(+cellBox.value));
  map.figure.on_event("tap", ({ x, y }) => showCell(map.nearest(x, y)));
  // Start at the present hour, if the forecast still covers it.
  const present = Math.round((Date.now() - spec.issued) / HOUR_MS);
  if (spec.leads.includes(present)) slider.value = present;
  showCell(cell);
  showLead();
  await Promise.all([map.show(), charts.u.shown, charts.v.shown]);
};
