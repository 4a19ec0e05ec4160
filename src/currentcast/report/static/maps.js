/* Maps: coloured cells and arrows, with the coast and the stations. */
/* global Bokeh, colourScale, element, field, FONT, hover, INK, latitude, longitude, MUTED, newFigure, painters */
/* global PlacePicker, positionText, rememberChoice, table, tickFormatter, written */
"use strict";

const ARROW_GAP_PX = 21;

/** Return the outline of an arrow centred on (x, y) as [xs, ys]. `stretch` widens it along x. */
function arrow(x, y, dx, dy, stretch = 1) {
  const along = [-0.5, 0.5, 0.17, 0.5, 0.17];
  const across = [0, 0, 0.17, 0, -0.17];
  return [
    along.map((a, i) => x + stretch * (a * dx - across[i] * dy)),
    along.map((a, i) => y + a * dy + across[i] * dx),
  ];
}

function arrowColumns(arrows) {
  return { xs: arrows.map(([xs]) => xs), ys: arrows.map(([, ys]) => ys) };
}

class CellMap {
  /** `geo` comes from `Geography.spec`, and `scale` from `charts.scale`. */
  constructor(host, geo, scale, size = "") {
    Object.assign(this, { geo, scale, vectors: null });
    this.middle = { lat: geo.lat[geo.lat.length >> 1], lon: geo.lon[geo.lon.length >> 1] };
    this.plot = element("div", host, `plot map ${size}`);
    const small = size === "short";
    const [x_range, y_range] = [new Bokeh.Range1d(), new Bokeh.Range1d()];
    const figure = newFigure({ x_range, y_range, background_fill_color: "#f4f9fc" });
    this.figure = figure;
    for (const [axis, write] of [[figure.xaxes[0], longitude], [figure.yaxes[0], latitude]]) {
      axis.setv({ formatter: tickFormatter(write), visible: !small });
      axis.ticker.desired_num_ticks = 4;
    }
    figure.yaxes[0].major_label_orientation = "vertical";
    if (!small) this.addTools();

    this.cells = table({ lon: geo.lon, lat: geo.lat, value: geo.lat.map(() => NaN) });
    const transform = colourScale(host, scale);
    const paint = { source: this.cells, fill_color: { field: "value", transform }, line_color: null };
    const [width, height] = geo.cell.map((side) => side * 1.08); // overlapping hides the seams
    const earth = { fill_color: "#e9e5dc", line_color: "#a9a498", line_width: 0.8 };
    figure.multi_polygons(field("xs"), field("ys"), { source: table(geo.land), ...earth });
    this.painted = geo.scattered
      ? figure.scatter(field("lon"), field("lat"), { ...paint, size: 30, line_color: MUTED })
      : figure.rect(field("lon"), field("lat"), width, height, paint);
    this.arrows = table({ xs: [], ys: [] });
    const pen = { line_color: INK, line_width: 1.1, line_cap: "round", line_join: "round" };
    figure.multi_line(field("xs"), field("ys"), { source: this.arrows, ...pen });
    this.addStations(geo.stations, !small);
    this.ring = table({ x: [], y: [] });
    // Dark on white, so that it shows on every colour scale.
    for (const [line_color, line_width] of [["white", 5], [INK, 2]]) {
      figure.scatter(field("x"), field("y"), { source: this.ring, size: 17, fill_color: null, line_color, line_width });
    }
  }

  /** Put the ring on the chosen place. */
  mark(x, y) {
    this.ring.data = { x: [x], y: [y] };
  }

  get degreesPerPixel() {
    const { start, end } = this.figure.y_range;
    return (end - start) / this.view.frame.bbox.height;
  }

  addTools() {
    const pan = new Bokeh.PanTool();
    const wheel = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true }, zoom_on_axis: false, visible: false });
    const zooms = [new Bokeh.ZoomInTool({ factor: 0.4 }), new Bokeh.ZoomOutTool({ factor: 0.4 })];
    this.figure.add_tools(pan, wheel, ...zooms, new Bokeh.ResetTool());
    this.figure.toolbar_location = "right";
    // On a touch screen a drag scrolls the page, until the reader asks to pan.
    const touch = matchMedia("(pointer: coarse)").matches;
    this.figure.toolbar.setv({ logo: null, active_drag: touch ? null : pan, active_scroll: wheel });
  }

  addStations(stations, named) {
    const name = stations.name.map((text, i) => (stations.silent[i] ? `${text} (silent)` : text));
    const fill = stations.silent.map((silent) => (silent ? "white" : "#d55e00"));
    const edge = stations.silent.map((silent) => (silent ? INK : "white"));
    const source = table({ lon: stations.lon, lat: stations.lat, name, fill, edge });
    const many = stations.name.length > 16;
    const look = { marker: "triangle", size: many ? 8 : 13, fill_color: field("fill"), line_color: field("edge") };
    const marks = this.figure.scatter(field("lon"), field("lat"), { source, ...look });
    hover(this.figure, [marks], "@name");
    if (!named || many) return;
    this.figure.text(field("lon"), field("lat"), field("name"), {
      ...{ source, y_offset: -9, text_align: "center", text_color: INK, text_font: { value: FONT } },
      ...{ text_font_size: "11px", text_font_style: "bold", background_fill_color: "#ffffffb0", padding: 1 },
    });
  }

  async show() {
    this.view = await Bokeh.Plotting.show(this.figure, this.plot);
    const { x_range, properties } = this.figure;
    for (const side of [properties.inner_width, properties.inner_height]) {
      side.change.connect(() => this.fit());
    }
    x_range.change.connect(() => {
      clearTimeout(this.waiting);
      this.waiting = setTimeout(() => this.drawArrows(), 60);
    });
    this.fit();
  }

  /** Show the whole region, with a kilometre as long east as north. */
  fit() {
    const { width, height } = this.view.frame.bbox;
    if (!width || !height) return;
    const [west, south, east, north] = this.geo.bounds;
    const perPixel = Math.max(((east - west) * this.geo.cosine) / width, (north - south) / height);
    const centre = (range, middle, span) => {
      const [start, end] = [middle - span / 2, middle + span / 2];
      range.setv({ start, end, reset_start: start, reset_end: end });
    };
    centre(this.figure.x_range, (west + east) / 2, (perPixel * width) / this.geo.cosine);
    centre(this.figure.y_range, (south + north) / 2, perPixel * height);
    this.drawArrows();
  }

  /** Colour the cells. `vectors` is {u, v, full}: an arrow of speed `full` spans the gap. */
  update(values, vectors = null) {
    this.cells.data = { ...this.cells.data, value: values };
    this.vectors = vectors;
    this.drawArrows();
  }

  /** Draw as many arrows as can be told apart at the present zoom. */
  drawArrows() {
    if (!this.vectors || !this.view?.frame.bbox.height) return;
    const { x_range, y_range } = this.figure;
    const { lat, lon, cell, cosine, scattered } = this.geo;
    const { u, v, full } = this.vectors;
    const pixel = this.degreesPerPixel;
    const every = scattered ? 1 : Math.max(1, Math.round((ARROW_GAP_PX * pixel) / cell[1]));
    const length = scattered ? 110 * pixel : Math.min(1.25 * every * cell[1], 70 * pixel);
    // In each block of `every` × `every` cells, the one nearest its middle gets the arrow.
    const chosen = new Map();
    for (let i = 0; i < lat.length; i++) {
      const inside = lon[i] > x_range.start && lon[i] < x_range.end;
      if (!inside || lat[i] < y_range.start || lat[i] > y_range.end || isNaN(u[i])) continue;
      const row = ((lat[i] - this.middle.lat) / cell[1] + 0.25) / every;
      const column = ((lon[i] - this.middle.lon) / cell[0] + 0.25) / every;
      const block = every > 1 ? Math.round(row) * 1e6 + Math.round(column) : i;
      const off = Math.hypot(row - Math.round(row), column - Math.round(column));
      if (!(chosen.get(block)?.off <= off)) chosen.set(block, { i, off });
    }
    const arrows = [];
    for (const { i, off } of chosen.values()) {
      if (every > 1 && off > 0.45) continue; // it would crowd the next block's
      // By the square root, so that weak currents still show their direction.
      const speed = Math.hypot(u[i], v[i]) || 1;
      const factor = (length * Math.sqrt(Math.min(speed / full, 1.2))) / speed;
      arrows.push(arrow(lon[i], lat[i], factor * u[i], factor * v[i], 1 / cosine));
    }
    this.arrows.data = arrowColumns(arrows);
  }
}

/** One map for each of `spec.shown`, side by side. Each can be switched to any layer. */
painters.map = (host, spec) => {
  const panes = element("div", host, "columns");
  const layers = [...spec.shown];
  const maps = layers.map((_, index) => {
    const pane = element("div", panes);
    if (spec.names.length > 1) addChoice(pane, index);
    const map = new CellMap(pane, spec.geo, spec.scale);
    hover(map.figure, [map.painted], "@value{0.0[0]}");
    map.update(spec.values[layers[index]]);
    return map;
  });
  const usable = (cell) => layers.some((layer) => !isNaN(spec.values[layer][cell]));
  const picker = new PlacePicker(host, maps, { show: showValues, usable, name: `${host.id}-at` });
  const reading = element("p", host, "reading");
  reading.role = "status";

  function addChoice(pane, index) {
    const select = element("select", element("div", pane, "choice"));
    select.ariaLabel = "What the map shows";
    spec.names.forEach((name) => element("option", select, "", name));
    select.selectedIndex = layers[index];
    rememberChoice(select, `${host.id}-${index + 1}`);
    layers[index] = select.selectedIndex;
    select.addEventListener("change", () => {
      layers[index] = select.selectedIndex;
      maps[index].update(spec.values[layers[index]]);
      showValues(picker.cell);
    });
  }

  function showValues(cell) {
    const values = layers.map((layer) => `${spec.names[layer]}: ${written(spec.values[layer][cell], 1)} ${spec.unit}`);
    reading.textContent = `${positionText(picker.place)}. ${usable(cell) ? values.join("; ") : "No value here"}.`;
  }

  picker.start();
  return Promise.all(maps.map((map) => map.show()));
};
