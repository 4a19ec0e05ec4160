/* Wave height: a map of the estimate or an end of its interval, and the last days at one point. */
/* global bandChart, CellMap, painters, PlacePicker, positionText, readable, rememberChoice, utc, written */
"use strict";

painters.waves = async (host, spec) => {
  const part = (name) => host.querySelector(`#${name}`);
  const map = new CellMap(part("wave-map"), spec.geo, spec.scale);
  const layer = part("layer");
  const showLayer = () => map.update(spec[layer.value][spec.last]);
  rememberChoice(layer, "layer");
  layer.addEventListener("change", showLayer);

  const chart = bandChart(part("point-chart"), "Wave height (m)", spec.span, "Time (UTC)");
  const picker = new PlacePicker(part("picker"), [map], { show: showPoint, usable: (point) => !isNaN(spec.hs[spec.last][point]) });
  const columns = (point) => [spec.hs, spec.low, spec.high].map((rows) => rows.map((row) => row[point]));
  const relist = readable(part("point-chart"), [chart], {
    name: "point",
    x: spec.times,
    headings: ["Time", "Estimate (m)", "90% from (m)", "90% to (m)"],
    row: (index) => [utc(spec.times[index]), ...[spec.hs, spec.low, spec.high].map((rows) => written(rows[index][picker.cell], 2))],
  });

  function showPoint(point) {
    const [hs, low, high] = columns(point).map((column) => column[spec.last]);
    part("place").textContent = positionText(picker.place);
    part("reading").textContent = isNaN(hs) ? "No estimate here" : `${hs.toFixed(2)} m`;
    const range = isNaN(low) ? "This estimate has no interval." : `Nine times in ten the height is between ${low.toFixed(2)} and ${high.toFixed(2)} m.`;
    part("spread").textContent = isNaN(hs) ? "" : range;
    part("point-history").classList.toggle("absent", point === null);
    chart.setBand(spec.times, ...columns(point ?? spec.point)); // out of sight, it still needs values
    relist();
  }

  picker.start(spec.point);
  showLayer();
  await Promise.all([map.show(), chart.draw()]);
};
