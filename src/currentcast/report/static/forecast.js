/* The forecast: a map with a slider, and the past and future of one cell. */
/* global age, bandChart, CellMap, HOUR_MS, now, painters, PlacePicker, positionText, readable, recall, remember, utc, written */
"use strict";

const COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split(" ");
const CM_S_PER_KNOT = 51.444;

function describeCurrent(u, v) {
  const speed = Math.hypot(u, v);
  const toward = Math.round((Math.atan2(u, v) * 180) / Math.PI + 360) % 360;
  const knots = (speed / CM_S_PER_KNOT).toFixed(2);
  return `${speed.toFixed(0)} cm/s (${knots} kn) toward ${toward}° ${COMPASS[Math.round(toward / 22.5) % 16]}`;
}

/** Both components at one cell: what was measured, then the forecast within its uncertainty. */
function cellCharts(host, spec, valid) {
  const earlier = spec.measured_u.map((_, row) => spec.measured_start + row * HOUR_MS);
  const times = [...earlier, ...valid];
  const span = [times[0], times.at(-1)];
  const charts = { u: bandChart(host, "Eastward (cm/s)", span), v: bandChart(host, "Northward (cm/s)", span, "Time (UTC)") };
  let cell = spec.cell;
  const column = (rows) => rows.map((row) => row[cell]);
  const relist = readable(host, Object.values(charts), {
    name: "cell",
    x: times,
    headings: ["Time", "Kind", "Current", "Eastward (cm/s)", "Northward (cm/s)", "90% within (cm/s)"],
    row(index) {
      const lead = index - earlier.length;
      const rows = lead < 0 ? [spec.measured_u[index], spec.measured_v[index]] : [spec.u, spec.v, spec.radius].map((all) => all[lead]);
      const [u, v, radius] = rows.map((row) => row[cell]);
      const current = isNaN(u) ? ["–", "–"] : [lead < 0 ? "measured" : "forecast", describeCurrent(u, v)];
      return [utc(times[index]), ...current, ...[u, v, radius].map((value) => written(value, 1))];
    },
  });
  return {
    draw: () => Promise.all(Object.values(charts).map((chart) => chart.draw())),
    showTime: (time) => Object.values(charts).forEach((chart) => (chart.rule.location = time)),
    showCell(index) {
      cell = index;
      const radius = column(spec.radius);
      for (const [name, chart] of Object.entries(charts)) {
        const middle = column(spec[name]);
        const [low, high] = [-1, 1].map((side) => middle.map((value, i) => value + side * radius[i]));
        chart.dots.data = { x: earlier, y: column(spec[`measured_${name}`]) };
        chart.setBand(valid, middle, low, high);
      }
      relist();
    },
  };
}

painters.forecast = async (host, spec) => {
  const part = (name) => host.querySelector(`#${name}`);
  const [slider, play, cellBox] = ["lead", "play", "cell"].map(part);
  const valid = spec.leads.map((lead) => spec.issued + lead * HOUR_MS);
  const map = new CellMap(part("forecast-map"), spec.geo, spec.scale);
  const charts = cellCharts(part("cell-charts"), spec, valid);
  const usable = (cell) => cell < spec.u[0].length && !isNaN(spec.u[0][cell]);
  const picker = new PlacePicker(part("picker"), [map], { show: showCell, usable });

  function showReading() {
    const [u, v, radius] = [spec.u, spec.v, spec.radius].map((rows) => rows[slider.value - 1][picker.cell]);
    part("reading").textContent = isNaN(u) ? "No forecast here" : describeCurrent(u, v);
    const why = picker.cell === null ? "This place is outside the area that is measured." : "Too little has been measured here.";
    part("spread").textContent = isNaN(radius) ? why : `Nine times in ten the current is within ${radius.toFixed(0)} cm/s of this.`;
  }

  function showTime() {
    const row = slider.value - 1;
    part("valid").textContent = slider.ariaValueText = `${utc(valid[row])} (+${spec.leads[row]} h)`;
    part("basis").textContent = `That is ${age(valid[row], "ago")}. ${spec.notes[row]}`;
  }

  function showLead() {
    const row = slider.value - 1;
    const [u, v] = [spec.u[row], spec.v[row]];
    map.update(u.map((east, i) => Math.hypot(east, v[i])), { u, v, full: spec.scale.high });
    charts.showTime(valid[row]);
    showTime();
    showReading();
  }

  function showCell(cell) {
    cellBox.value = cell ?? "";
    part("place").textContent = positionText(picker.place);
    part("cell-history").classList.toggle("absent", cell === null);
    if (cell !== null) charts.showCell(cell);
    showReading();
  }

  /** Until the reader chooses a lead, the map follows the present hour. */
  function followClock() {
    const present = Math.floor((now() - spec.issued) / HOUR_MS);
    const wanted = Number(recall("lead") ?? present);
    if (!timer && spec.leads.includes(wanted) && wanted !== Number(slider.value)) {
      slider.value = wanted;
      showLead();
    } else showTime();
  }

  let timer = null;
  function togglePlay() {
    const step = () => {
      slider.value = (slider.value % valid.length) + 1;
      showLead();
    };
    timer = timer ? clearInterval(timer) : setInterval(step, 250);
    play.textContent = timer ? "Pause" : "Play";
    remember("play", timer ? "on" : null);
    if (!timer) remember("lead", slider.value);
  }

  play.addEventListener("click", togglePlay);
  slider.addEventListener("input", () => {
    remember("lead", slider.value);
    showLead();
  });
  cellBox.addEventListener("input", () => cellBox.value && cellBox.validity.valid && picker.choose(picker.centre(+cellBox.value)));
  addEventListener("tick", followClock);
  charts.showCell(spec.cell); // a chart needs some values to be drawn, even while it is out of sight
  picker.start(spec.cell);
  showLead();
  followClock();
  if (recall("play")) togglePlay();
  await map.show(); // first, as it is what most readers came for
  await charts.draw();
};
