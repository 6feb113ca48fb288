// The node: who is stalled, and by whom.
/** @import { Child } from "./dom.js" */
/** @import { NodeView, Summary } from "./types.js" */
import { html } from "./dom.js";
import { cores, counted, figure, percent } from "./format.js";
import { causeOf, incidentAddress, stallSentence } from "./incidents.js";
import { RATE_UNIT, card, fact, linkTo, quiet, rateColumns, stateBar, statusOf, table } from "./parts.js";

/**
 * Leads with the worst incident in the view's window, or else with the worst workload.
 * @param {NodeView} view @param {Summary[]} incidents the worst first @param {number | undefined} at
 * @returns {Child[]}
 */
export function nodeHeadline(view, incidents, at) {
  const incident = incidents.find((each) => each.since < view.until && each.until > view.since);
  const stall = incident ?? view.worst;
  const others = view.severe - (incident?.victim_count ?? 1);
  return [
    html("h1", {}, ...(stall ? stallSentence(stall, at ? "past" : "present", (link) => linkTo(link, at))
      : [at ? "Nothing was stalled at this time" : "Nothing is stalled now"])),
    html("p", { class: "facts" },
      incident && html("a", { href: incidentAddress(incident) }, "The incident, and its fix"),
      others > 0 && html("span", { class: "pill high" }, `${others} more stalled`),
      // The headline counts the incident's victims so far, some of which may have recovered.
      incident && others < 0 && fact("Stalled at this time", String(view.severe)),
      fact("Pressure", `${percent(view.pressure)}${view.is_under_pressure ? ", which is high" : ""}`),
      fact("Busy", `${percent(view.busy)} of ${view.cpus ?? "its"} CPUs`), fact("PSI", percent(view.psi))),
    view.remarks.length > 0 && quiet(view.remarks.join(" ")),
  ];
}

/** @param {NodeView} view @param {number | undefined} at @param {string | undefined} filter @returns {HTMLElement} */
export function workloadCard(view, at, filter) {
  const rest = [
    view.more > 0 && `${view.more} more are better off: find one by its name.`,
    view.left_out > 0 && `${view.left_out} ${filter ? "do not match" : "idle"}.`,
  ].filter(Boolean);
  return card("Workloads", filter ? `that match "${filter.trim()}"` : `the worst first, in ${RATE_UNIT}`,
    view.workloads.length > 0 && table(view.workloads, (row) => row.link.name, [
      ["Workload", (row) => linkTo(row.link, at)],
      ["Status", statusOf],
      ["Its time", (row) => stateBar(row.shares), "medium"],
      ...rateColumns("medium"),
      ["Limit", (row) => (row.limit === null ? "-" : cores(row.limit, row.link)), "figure wide"],
      ["Waits for", (row) => causeOf(row, (link) => linkTo(link, at)), "wide"],
    ]),
    rest.length > 0 && quiet(rest.join(" ")));
}

/** Without a time, a link leads to the workload's last incident, or to its last seconds. @param {NodeView} view @returns {Child} */
export function absentCard(view) {
  const hasMatch = view.workloads.length + view.absent.length > 0;
  const links = hasMatch ? view.absent : view.near;
  return links.length > 0 && card(hasMatch ? "At other times" : "Did you mean", hasMatch ? "workloads that match, but did not run then" : "",
    table(links, (link) => link.name, [["Workload", (link) => linkTo(link, undefined)]]));
}

/** @param {NodeView} view @param {number | undefined} at @returns {Child} */
export function culpritCard(view, at) {
  return view.culprits.length > 0 && card("Who delays whom", "", table(view.culprits, (row) => row.link.name, [
    ["Culprit", (row) => linkTo(row.link, at)],
    ["Delays", (row) => [linkTo(row.victim, at), row.victim_count > 1 && ` and ${counted(row.victim_count - 1, "other")}`]],
    ["Seconds per second", (row) => figure(row.rate), "figure medium"]]));
}
