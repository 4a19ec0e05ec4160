/* The SOM: every unit's pattern in one sheet, and one unit against ROMS and the radar. */
/* global arrow, arrowColumns, Bokeh, CellMap, colourScale, describeCurrent, element, field, FONT, INK, newFigure */
/* global onTap, painters, PlacePicker, positionText, remember, rememberChoice, table */
"use strict";

function atlasFigure(spec) {
  const [rows, columns] = spec.shape;
  const figure = newFigure({ x_range: [0, columns], y_range: [rows, 0], min_border: 0, min_border_right: 0 });
  for (const part of [...figure.xaxes, ...figure.yaxes, ...figure.xgrids, ...figure.ygrids]) {
    part.visible = false;
  }
  const units = spec.frequency.map((_, unit) => unit);
  const left = units.map((unit) => unit % columns);
  const top = units.map((unit) => Math.floor(unit / columns));
  const tiles = table({
    x: left.map((x) => x + 0.5),
    y: top.map((y) => y + 0.5),
    left,
    top,
    name: units.map((unit) => `${unit} · ${spec.frequency[unit].toFixed(0)}%`),
    edge: units.map(() => "#dde4ea"),
  });
  figure.rect(field("x"), field("y"), 0.96, 0.96, {
    ...{ source: tiles, fill_color: "#f8fafc", line_color: field("edge"), line_width: 1.5 },
    border_radius: 6,
  });

  const arrows = [];
  const speeds = [];
  for (const unit of units) {
    spec.sample.cell.forEach((cell, i) => {
      const [u, v] = [spec.u[unit][cell], spec.v[unit][cell]];
      const speed = Math.hypot(u, v);
      if (!speed) return;
      const factor = (spec.sample.gap * 1.4 * Math.sqrt(Math.min(speed / spec.scale.high, 1.2))) / speed;
      const [x, y] = [left[unit] + spec.sample.x[i], top[unit] + spec.sample.y[i]];
      arrows.push(arrow(x, y, factor * u, -factor * v));
      speeds.push(speed);
    });
  }
  const pen = { line_cap: "round", line_join: "round" };
  const colour = (transform) => ({ field: "speed", transform });
  const source = table({ ...arrowColumns(arrows), speed: speeds });
  const line_width = spec.sample.cell.length > 1 ? 1.3 : 2.5;
  figure.multi_line(field("xs"), field("ys"), { source, line_color: colour(spec.mapper), line_width, ...pen });

  if (spec.wind) {
    const winds = spec.wind.map(([u, v], unit) => {
      const factor = 0.13 / (Math.hypot(u, v) || 1);
      return arrow(left[unit] + 0.88, top[unit] + 0.12, factor * u, -factor * v);
    });
    const style = { line_color: "#b0488b", line_width: 2, ...pen };
    figure.multi_line(field("xs"), field("ys"), { source: table(arrowColumns(winds)), ...style });
    tiles.data.wind = spec.wind.map(([u, v]) => `${Math.hypot(u, v).toFixed(0)} m/s`);
  }
  return { figure, tiles };
}

function labelTiles(figure, source, withWind, tilePixels) {
  const text = { source, text_font: { value: FONT }, text_baseline: "middle", y_offset: 0.12 * tilePixels };
  text.text_font_size = tilePixels < 110 ? "9px" : "12px";
  if (tilePixels < 45) return;
  figure.text(field("left"), field("top"), field("name"), { ...text, x_offset: 0.07 * tilePixels, text_color: INK });
  if (!withWind || tilePixels < 130) return;
  const right = { x_offset: 0.8 * tilePixels, text_align: "right", text_color: "#96336f" };
  figure.text(field("left"), field("top"), field("wind"), { ...text, ...right });
}

/** Join the units of the forecast in order, each visit marked with the lead at which it begins. */
function drawPath(figure, spec, tilePixels) {
  const columns = spec.shape[1];
  const visits = {};
  const stops = spec.path.map(({ unit }) => {
    const turn = (visits[unit] = (visits[unit] ?? -1) + 1) % 4;
    return [(unit % columns) + 0.17 + 0.22 * turn, Math.floor(unit / columns) + 0.87];
  });
  const source = table({
    x: stops.map(([x]) => x),
    y: stops.map(([, y]) => y),
    lead: spec.path.map(({ first }) => `${first}`),
  });
  figure.line(field("x"), field("y"), { source, color: "#d55e00", line_width: 2, alpha: 0.6 });
  const size = tilePixels < 110 ? 15 : 22;
  figure.scatter(field("x"), field("y"), { source, size, fill_color: "#b84f00", line_color: "white" });
  figure.text(field("x"), field("y"), field("lead"), {
    ...{ source, text_color: "white", text_font: { value: FONT }, text_font_size: `${size / 2 + 1}px` },
    ...{ text_align: "center", text_baseline: "middle", text_font_style: "bold" },
  });
}

painters.atlas = async (host, spec) => {
  const [rows, columns] = spec.shape;
  const sheet = host.querySelector("#atlas");
  const plot = element("div", sheet, "plot");
  Object.assign(plot.style, { height: "auto", aspectRatio: `${columns} / ${rows}` });
  plot.style.maxWidth = `${Math.min(1200, 190 * columns)}px`;
  const { figure, tiles } = atlasFigure({ ...spec, mapper: colourScale(sheet, spec.scale) });
  const tilePixels = plot.clientWidth / columns;
  labelTiles(figure, tiles, Boolean(spec.wind), tilePixels);
  drawPath(figure, spec, tilePixels);

  const select = host.querySelector("#unit");
  const maps = spec.panels.map((panel) => {
    const box = element("div", host.querySelector("#unit-maps"), "stack");
    element("h3", box, "", panel.title);
    return new CellMap(element("div", box), spec.geo, panel.scale, "short");
  });
  const vectors = (panel) => ["u", "v"].map((name) => (panel[name] ?? spec[name])[select.selectedIndex]);
  const picker = new PlacePicker(host.querySelector("#picker"), maps, { show: showValues, usable: () => true });

  function showValues(cell) {
    const texts = spec.panels.map((panel) => {
      const [u, v] = vectors(panel).map((row) => row[cell]);
      const error = panel.error?.[select.selectedIndex][cell];
      return `${panel.title}: ${isNaN(u) ? "no value" : describeCurrent(u, v)}${isNaN(error) ? "" : `, error ${error.toFixed(1)} cm/s`}`;
    });
    host.querySelector("#reading").textContent = `${positionText(picker.place)}. ${cell === null ? "No value here" : texts.join(". ")}.`;
  }

  function showUnit(unit) {
    select.selectedIndex = unit;
    const edge = spec.frequency.map((_, other) => (other === unit ? "#0569a8" : "#dde4ea"));
    tiles.data = { ...tiles.data, edge };
    spec.panels.forEach((panel, index) => {
      const [u, v] = vectors(panel);
      const colours = panel.error?.[unit] ?? u.map((east, i) => Math.hypot(east, v[i]));
      maps[index].update(colours, { u, v, full: spec.scale.high });
    });
    showValues(picker.cell);
  }
  select.addEventListener("change", () => showUnit(select.selectedIndex));
  onTap(figure, ({ x, y }) => {
    if (x < 0 || x >= columns || y < 0 || y >= rows) return;
    showUnit(Math.floor(y) * columns + Math.floor(x));
    remember("pattern", select.value);
  });
  select.selectedIndex = spec.unit;
  rememberChoice(select, "pattern");
  picker.start();
  showUnit(select.selectedIndex);
  await Promise.all([Bokeh.Plotting.show(figure, plot), ...maps.map((map) => map.show())]);
};
