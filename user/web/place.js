// Every view has a URL: its fragment holds the place.
/** @import { Place } from "./types.js" */

const NUMBERS = /** @type {const} */ (["incident", "at", "until", "span"]);
const TEXTS = /** @type {const} */ (["name", "filter"]);

/** @returns {Place} */
export function here() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @type {Place} */
  const place = {};
  for (const key of NUMBERS) {
    const value = Number(given.get(key));
    // A link from Grafana has milliseconds.
    if (value > 0 && Number.isFinite(value)) place[key] = value > 1e11 ? value / 1000 : value;
  }
  for (const key of TEXTS) {
    const value = given.get(key);
    if (value) place[key] = value;
  }
  return place;
}

/** @param {Place} place @returns {string} */
export function address(place) {
  const query = new URLSearchParams();
  for (const key of [...TEXTS, ...NUMBERS]) {
    const value = place[key];
    if (value) query.set(key, String(typeof value === "number" ? Math.round(value) : value));
  }
  return `#${query.toString().replaceAll("%2F", "/")}`;
}

/** Changes the view without a new entry in the browser's history. @param {Place} change @returns {void} */
export function adjust(change) {
  location.replace(address({ ...here(), ...change }));
}
