/* Choosing a place on a map: by a tap, by the arrow keys, or by typing its position. */
/* global element, onTap, recall, remember */
/* exported PlacePicker */
"use strict";

const KM_PER_DEGREE = 111.195;
const MOORING_KM = 2; // how far a lone instrument is taken to speak for the sea around it
const DIRECTIONS = { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function degrees(value, positive, negative) {
  return `${+Math.abs(value).toFixed(3)}°${value < 0 ? negative : positive}`;
}

const latitude = (value) => degrees(value, "N", "S");
const longitude = (value) => degrees(((value + 540) % 360) - 180, "E", "W");
const positionText = ({ lat, lon }) => `${latitude(lat)}, ${longitude(lon)}`;

/** Degrees, with or without minutes and seconds, as one number; NaN if they are not that. */
function angle(text) {
  const parts = text.match(/-?\d+(\.\d+)?/g) ?? [];
  const [whole, ...sixtieths] = parts.map(Number);
  if (!parts.length || parts.length > 3 || sixtieths.some((part) => part < 0 || part >= 60)) return NaN;
  const size = sixtieths.reduce((sum, part, i) => sum + part / 60 ** (i + 1), Math.abs(whole));
  return /[SW-]/.test(text) ? -size : size;
}

/** Read "45.4, 13.2", "45,4 13,2", "45°24.5'N 13°12'E" or "W 70 30 N 41 15". Null if it is none. */
function parsePosition(typed) {
  let text = typed.toUpperCase().replaceAll("−", "-").trim();
  if (/[^-+\d\s.,;/°º'’′"”″NSEW]/.test(text)) return null;
  if (!text.includes(".") && text.match(/\d,\d/g)?.length === 2) text = text.replace(/(?<=\d),(?=\d)/g, ".");
  const numbers = text.match(/-?\d+(\.\d+)?/g) ?? [];
  const middle = numbers.length / 2;
  let halves = text.split(/[,;/]/);
  if (/[NSEW]/.test(text)) halves = text.match(/^[NSEW]/.test(text) ? /[NSEW][^NSEW]+/g : /[^NSEW]+[NSEW]/g) ?? [];
  else if (halves.length === 1 && Number.isInteger(middle)) {
    halves = [numbers.slice(0, middle).join(" "), numbers.slice(middle).join(" ")];
  }
  if (halves.length !== 2) return null;
  if (/[EW]/.test(halves[0])) halves.reverse();
  if (/[EW]/.test(halves[0]) || /[NS]/.test(halves[1])) return null;
  const [lat, lon] = halves.map(angle);
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 360 ? { lat, lon } : null;
}

class PlacePicker {
  /**
   * `maps` share their cells. `show(cell)` is called with the chosen one, or with null for a place
   * outside them. `usable(cell)` tells whether a cell has values. `name` is the choice's in the address.
   */
  constructor(host, maps, { show, usable, name = "at" }) {
    Object.assign(this, { maps, show, usable, name, geo: maps[0].geo, cell: null, place: null });
    const form = element("form", host, "position");
    this.box = element("input", element("label", form, "note", "Position"));
    const example = this.centre(this.middle());
    Object.assign(this.box, { type: "text", name: "position", autocomplete: "off", spellcheck: false });
    this.box.placeholder = `${example.lat.toFixed(2)}, ${example.lon.toFixed(2)}`;
    element("button", form, "", "Go");
    this.hint = element("p", host, "note hint");
    this.hint.role = "status";
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const place = parsePosition(this.box.value);
      if (place) this.choose(place);
      else this.hint.textContent = `That is not a position. Type latitude and longitude, such as ${this.box.placeholder}.`;
    });
    for (const map of maps) {
      onTap(map.figure, ({ x, y }) => this.tapped(map, { lat: y, lon: x }));
      Object.assign(map.plot, { tabIndex: 0, role: "group", ariaLabel: "Map. The arrow keys move from cell to cell." });
      map.plot.addEventListener("keydown", (event) => {
        if (!DIRECTIONS[event.key]) return;
        event.preventDefault();
        this.step(DIRECTIONS[event.key]);
      });
    }
  }

  /** Show the place in the address, or else this cell: by default one in the middle. */
  start(cell = this.middle()) {
    this.display(parsePosition(recall(this.name) ?? "") ?? this.centre(cell));
  }

  middle() {
    const [lat, lon] = [this.geo.lat, this.geo.lon].map((all) => all.reduce((sum, value) => sum + value) / all.length);
    return this.nearestUsable({ lat, lon }) ?? 0;
  }

  nearestUsable(place) {
    return this.best(place, (east, north, cell) => (this.usable(cell) ? Math.hypot(east, north) : Infinity));
  }

  centre(cell) {
    return { lat: this.geo.lat[cell], lon: this.geo.lon[cell] };
  }

  /** Kilometres east and north from a place to a cell. */
  offset(place, cell) {
    const { lat, lon, cosine } = this.geo;
    const east = ((((lon[cell] - place.lon) % 360) + 540) % 360) - 180;
    return [KM_PER_DEGREE * cosine * east, KM_PER_DEGREE * (lat[cell] - place.lat)];
  }

  /** The cell of least `cost(east, north, cell)`, or null if every cost is infinite. */
  best(place, cost) {
    let [found, least] = [null, Infinity];
    for (let cell = 0; cell < this.geo.lat.length; cell++) {
      const value = cost(...this.offset(place, cell), cell);
      if (value < least) [found, least] = [cell, value];
    }
    return found;
  }

  /** The cell that holds a place, or null. */
  holding(place) {
    const { cell: sides, cosine, scattered } = this.geo;
    const [wide, high] = [sides[0] * cosine, sides[1]].map((side) => (scattered ? MOORING_KM : 0.54 * KM_PER_DEGREE * side));
    return this.best(place, (east, north) => (Math.abs(east) <= wide && Math.abs(north) <= high ? Math.hypot(east, north) : Infinity));
  }

  /** The disc that stands for a lone instrument is larger than its reach, and counts as a whole. */
  tapped(map, place) {
    const reach = this.geo.scattered ? 18 * map.degreesPerPixel * KM_PER_DEGREE : 0;
    const disc = this.best(place, (east, north) => (Math.hypot(east, north) < reach ? Math.hypot(east, north) : Infinity));
    this.choose(disc === null ? place : this.centre(disc));
  }

  step([toEast, toNorth]) {
    const next = this.best(this.place, (east, north) => {
      const [ahead, aside] = [east * toEast + north * toNorth, Math.abs(east * toNorth - north * toEast)];
      return ahead > 0.01 && ahead >= 0.9 * aside ? ahead + 2 * aside : Infinity;
    });
    if (next !== null) this.choose(this.centre(next));
  }

  choose(place) {
    const [lat, lon] = [place.lat, place.lon].map((value) => +value.toFixed(4));
    remember(this.name, `${lat},${lon}`);
    this.display({ lat, lon });
  }

  display(place) {
    const cell = (this.cell = this.holding(place));
    this.place = cell === null ? place : this.centre(cell);
    this.box.value = positionText(this.place);
    const turns = Math.round((this.geo.lon[0] - this.place.lon) / 360);
    this.maps.forEach((map) => map.mark(this.place.lon + 360 * turns, this.place.lat));
    this.hint.replaceChildren();
    if (cell === null || !this.usable(cell)) this.offerNearest();
    this.show(cell);
  }

  offerNearest() {
    const nearest = this.nearestUsable(this.place);
    if (nearest === null) return;
    const km = Math.hypot(...this.offset(this.place, nearest));
    this.hint.append(`The nearest value is ${km > 500 ? "over 500" : km.toFixed(km < 10 ? 1 : 0)} km away. `);
    element("button", this.hint, "", "Go there").addEventListener("click", () => {
      this.choose(this.centre(nearest));
      this.maps[0].plot.focus({ preventScroll: true });
    });
  }
}
