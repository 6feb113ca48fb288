// Asks the server for what a place shows, and makes the parts of the screen from the replies.
/** @import { Child } from "./dom.js" */
/** @import { Content } from "./chart.js" */
/** @import { Extent, Graph, Incident, IncidentList, NodeView, Place, Reply, TimeRange, VictimRecord, WorkloadView } from "./types.js" */
import { ask } from "./api.js";
import { html } from "./dom.js";
import { duration } from "./format.js";
import { incidentCards, incidentHeadline, timelineCard } from "./incident.js";
import { incidentCard } from "./incidents.js";
import { absentCard, culpritCard, nodeHeadline, workloadCard } from "./node.js";
import { notice } from "./parts.js";
import { WINDOW, address, rangeOf, timeOf } from "./place.js";
import { splitCard, workloadCards, workloadHeadline } from "./workload.js";

/**
 * @typedef {object} Screen
 * @property {boolean} isLive whether it follows the present
 * @property {Child[]} headline
 * @property {Child[]} body
 * @property {Extent} [extent]
 * @property {TimeRange} [window] the time that its figures cover
 * @property {Content} [chart]
 * @property {Child} [beside] the chart
 * @property {HTMLElement} [capture]
 */

/** @type {{key: string, range: TimeRange, graph: Graph} | undefined} */
let cached;
/** The agent records a workload's threads for as long as the same reader keeps asking about it. */
let reader = { name: "", number: 0 };

/** Rounds up to a millisecond, so that a sample's own time still selects that sample. @param {number} time @returns {string} */
function timeText(time) {
  return (Math.max(time, 1) + 0.001).toFixed(3);
}

/** When only the end of the range has moved on, it asks for just the new points. @param {Place} place @param {TimeRange} range @returns {Promise<Graph | string>} */
async function fetchGraph(place, range) {
  const key = JSON.stringify([place.name, place.span, Math.round(Math.log2(range.until - range.since))]);
  const old = cached?.key === key && cached.range.since <= range.since && cached.range.until <= range.until ? cached : undefined;
  // The last point may have covered only part of a step.
  const kept = old?.graph.points.slice(0, -1).filter((point) => point.until > range.since) ?? [];
  const since = old && Math.max(old.graph.points.at(-1)?.since ?? old.range.until - 2 * old.graph.step, range.since);
  /** @type {Graph | string} */
  const graph = await ask("graph", {
    name: place.name, since: timeText(since ?? range.since), until: timeText(range.until), step: old?.graph.step,
  });
  if (typeof graph === "string") return graph;
  graph.points = [...kept, ...graph.points.filter((point) => point.until > (since ?? 0) + 0.01)];
  cached = { key, range, graph };
  return graph;
}

/** An incident can outlast the samples of its worst time, and then the oldest samples stand in. @param {VictimRecord[]} records @param {number} until their end @param {Extent} extent @returns {void} */
function keepWithinSamples(records, until, { first }) {
  for (const record of records) if (record.at < first && until > first) record.at = first;
}

/** The figures are worth showing even if the incidents cannot be read. @param {Record<string, string | number | undefined>} which @returns {Promise<IncidentList | string>} */
function fetchIncidents(which) {
  return ask("incidents", which).catch((error) => `cannot read them: ${error.message}`);
}

/** @param {...(Reply | string)} replies @returns {Child} */
function damageIn(...replies) {
  const damage = replies.map((reply) => typeof reply !== "string" && reply.damage).find(Boolean);
  return damage && notice(damage);
}

/** A file opens at its worst incident. @param {Place} place @param {Extent} extent @returns {Promise<Screen>} */
async function nodeScreen(place, extent) {
  const range = rangeOf(place, extent);
  // Incidents are kept for longer than samples, so a graph of all samples also lists those before them.
  const [isFromStart, isToEnd] = [range.since <= extent.first + 1, range.until >= extent.last];
  const list = await fetchIncidents({ since: isFromStart ? undefined : timeText(range.since), until: isToEnd ? undefined : timeText(range.until) });
  const incidents = typeof list === "string" ? [] : list.items;
  for (const incident of incidents) keepWithinSamples([incident], incident.until, extent);
  const at = timeOf(place, extent) ?? (extent.has_present ? undefined
    : incidents.find((each) => each.at >= extent.first)?.at ?? Math.max(extent.last - WINDOW, extent.first));
  /** @type {NodeView | string} */
  const view = await ask("view", { at, filter: place.filter });
  const window = typeof view === "string" ? undefined : view;
  if (place.filter && window) return { isLive: !at, window, headline: [], body: [workloadCard(window, at, place.filter), absentCard(window)] };
  const graph = await fetchGraph(place, range);
  // The headline counts only the victims whose stall had begun by the middle of the window's last second.
  const then = at && window ? await fetchIncidents({ since: timeText(window.since), until: timeText(window.until - 0.5) }) : list;
  const scope = isFromStart && isToEnd ? (extent.has_present ? "in the history" : "in this file")
    : `in ${isToEnd ? "the last" : "these"} ${duration(range.until - range.since)}`;
  return {
    isLive: !at, window,
    headline: [...(typeof view === "string" ? [notice(view)] : nodeHeadline(view, typeof then === "string" ? [] : then.items, at)), damageIn(list, graph, view)],
    chart: typeof graph === "string" ? undefined : { graph, range, incidents, chosen: at ? window : undefined, isNode: true },
    beside: incidentCard(list, scope),
    body: window ? [workloadCard(window, at, undefined), culpritCard(window, at)] : [],
  };
}

/** Without a time, a workload that has ended or is in a file is shown at its last incident. @param {Place} place @param {Extent} extent @returns {Promise<Screen>} */
async function workloadScreen(place, extent) {
  const { name = "" } = place;
  if (reader.name !== name) reader = { name, number: 1 + Math.floor(Math.random() * 2 ** 52) };
  const asked = timeOf(place, extent);
  /** @type {WorkloadView | string} */
  const view = await ask("view", { name, at: asked, reader: reader.number });
  const window = typeof view === "string" ? undefined : view;
  const at = asked ?? (window?.is_past ? window.since : undefined);
  const range = rangeOf({ ...place, at }, extent);
  const graph = await fetchGraph(place, range);
  const list = await fetchIncidents({ name: window?.workload.link.name ?? name });
  const incidents = incidentCard(list, "in the history");
  const remedy = asked ? html("a", { href: address({ name }) }, "Show it when it last ran") : html("a", { href: address({ filter: name }) }, "Search for it");
  return {
    isLive: extent.has_present && !at, window,
    headline: [...(typeof view === "string" ? [notice(view, " ", remedy)] : workloadHeadline(view)), damageIn(list, graph, view)],
    chart: typeof graph === "string" ? undefined
      : { graph, range, incidents: typeof list === "string" ? [] : list.items, chosen: at ? window : undefined, isNode: false },
    beside: window ? splitCard(window) : typeof list !== "string" && incidents,
    body: window ? workloadCards(window, at, incidents) : [],
  };
}

/** @param {Place} place @param {Extent | undefined} extent @returns {Promise<Screen>} */
async function incidentScreen(place, extent) {
  /** @type {Incident | string} */
  const incident = await ask("incident", { name: place.name, at: place.incident });
  if (typeof incident === "string") return { isLive: false, extent, headline: [notice(incident)], body: [] };
  if (extent) keepWithinSamples([incident, incident.record, ...incident.victims], incident.until, extent);
  /** @type {WorkloadView | string} */
  const view = await ask("view", { name: incident.record.link.name, at: incident.record.at });
  return {
    isLive: false, extent, window: incident, headline: incidentHeadline(incident, Boolean(extent?.has_present)),
    body: incidentCards(incident, view), capture: timelineCard(incident),
  };
}

/** @param {Place} place @returns {Promise<Screen>} */
export async function screenOf(place) {
  /** A graph of no length says only what history there is. @type {Extent | string} */
  const extent = await ask("graph", {});
  if (place.incident) return incidentScreen(place, typeof extent === "string" ? undefined : extent);
  if (typeof extent === "string") {
    return { isLive: true, headline: [notice(extent)], body: [incidentCard(await fetchIncidents({ name: place.name }), "in the history")] };
  }
  return { ...await (place.name ? workloadScreen : nodeScreen)(place, extent), extent };
}
