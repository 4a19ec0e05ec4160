/* The currents of one hour as mapped from the measurements, beside their expected error. */
/* global CellMap, describeCurrent, element, painters, PlacePicker, positionText */
"use strict";

painters.analysis = (host, spec) => {
  const [u, v, error] = spec.fields;
  const panes = element("div", host, "columns");
  const maps = [spec.speeds, spec.errors].map((scale) => new CellMap(element("div", panes), spec.geo, scale));
  maps[0].update(u.map((east, cell) => Math.hypot(east, v[cell])), { u, v, full: spec.speeds.high });
  maps[1].update(error);
  const usable = (cell) => !isNaN(u[cell]);
  const picker = new PlacePicker(host, maps, { show: showValues, usable, name: `${host.id}-at` });
  const reading = element("p", host, "reading");
  reading.role = "status";

  function showValues(cell) {
    const text = usable(cell) ? `${describeCurrent(u[cell], v[cell])}, with an expected error of ${error[cell].toFixed(1)} cm/s` : "No value here";
    reading.textContent = `${positionText(picker.place)}. ${text}.`;
  }

  picker.start();
  return Promise.all(maps.map((map) => map.show()));
};
