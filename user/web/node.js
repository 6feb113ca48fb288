// The node: who is held back, and by whom.
/** @import { NodeView, Row } from "./types.js" */
import { cause, culpritOf, figure, html, linkTo, percent, quiet, sentence, stateBar, table } from "./dom.js";

/** @param {NodeView} view @param {boolean} isPast @returns {HTMLElement[]} */
export function nodeHeadline(view, isPast) {
  const verb = isPast ? "was" : "is";
  const others = view.severe > 1 && `${view.severe - 1} more at high severity. `;
  return [
    view.worst ? html("h1", {}, html("span", { class: "high" }, "▲ "), ...sentence(view.worst, verb))
      : html("h1", {}, `No workload ${verb} at high severity`),
    html("p", {}, others,
      html("span", { class: view.is_under_pressure ? "high" : "" },
        `Pressure ${percent(view.pressure)}${view.is_under_pressure ? ", which is high" : ""}`),
      `. Busy ${percent(view.busy)} of ${view.cpus ?? "its"} CPUs. PSI ${percent(view.psi)}. `,
      view.remarks.join(" ")),
  ];
}

/** @param {Row} row @returns {import("./dom.js").Child[][]} */
function cells(row) {
  const isHigh = row.severity === "high";
  return [
    [linkTo(row.link)],
    [html("span", { class: `whole ${isHigh ? "high" : "quiet"}` }, `${isHigh ? "▲ " : ""}${row.severity}`)],
    [cause(row.verdict)], [stateBar(row.shares)], [figure(row.rates.running)],
    [figure(row.rates.throttled)], [figure(row.rates.contention)],
    [row.limit === null ? "-" : String(+row.limit.toPrecision(3))], culpritOf(row),
  ];
}

/** @param {NodeView} view @param {boolean} isFiltered @returns {HTMLElement[]} */
export function workloadTable(view, isFiltered) {
  const rest = [
    ...(view.more > 0 ? [`${view.more} more are better off: find one by its name.`] : []),
    ...(view.left_out > 0 ? [`${view.left_out} ${isFiltered ? "do not match" : "idle"}.`] : []),
  ];
  return [
    table(["Workload", "Severity", "Cause", "Its time", "#Running", "#Throttled", "#Contention", "#Limit", "Culprit"],
      view.workloads.map(cells)),
    quiet(`Figures are seconds per second, summed over threads. ${rest.join(" ")}`),
  ];
}

/** @param {NodeView} view @returns {HTMLElement} */
export function delayTable(view) {
  if (view.delays.length === 0) return quiet("Nobody waits long behind another.");
  return table(["Culprit", "delays", "#Seconds per second", "#Of its contention"], view.delays.map(
    (delay) => [[linkTo(delay.culprit)], [linkTo(delay.victim)], [figure(delay.rate)], [percent(delay.share)]]));
}
