// Figures, graphs and heatmaps, each in the one style that all dashboards use.
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as heatmap from "@grafana/grafana-foundation-sdk/heatmap";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

import { DATASOURCE, type Link } from "./board.js";
import { COLORS, STATES, type Color } from "./colors.js";
import { STEP, seconds } from "./queries.js";

export const UNITS = {
  share: "percentunit",
  threads: "suffix: s/s",
  cores: "suffix: cores",
  perSecond: "suffix:/s",
  count: "none",
} as const;

export type Unit = keyof typeof UNITS;

export interface About {
  title: string;
  description: string;
}

export interface Line {
  query: string;
  legend: string;
  color: Color;
  dashed?: boolean;
}

export function refId(index: number): string {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

export function target(query: string, index: number = 0): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder()
    .refId(refId(index))
    .datasource(DATASOURCE)
    .editorMode(prometheus.QueryEditorMode.Code)
    .expr(query);
}

export function fixed(color: Color): dashboard.FieldColorBuilder {
  return new dashboard.FieldColorBuilder()
    .mode(dashboard.FieldColorModeId.Fixed)
    .fixedColor(COLORS[color]);
}

export function figure(about: About, unit: Unit, color: Color, query: string): stat.PanelBuilder {
  return new stat.PanelBuilder()
    .title(about.title)
    .description(about.description)
    .datasource(DATASOURCE)
    .height(4)
    .unit(UNITS[unit])
    .decimals(unit === "count" ? 0 : 1)
    .noValue("-")
    .colorScheme(fixed(color))
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .withTarget(target(query).instant());
}

function lineStyle(line: Line): dashboard.DynamicConfigValue[] {
  const dashes: common.LineStyle = { fill: "dash", dash: [10, 10] };
  // A palette would paint one pod's contention in the color of running.
  const isMany = line.legend.includes("{{");
  const mode = isMany ? dashboard.FieldColorModeId.Shades : dashboard.FieldColorModeId.Fixed;
  return [
    { id: "color", value: fixed(line.color).mode(mode).build() },
    ...(line.dashed
      ? [{ id: "custom.lineStyle", value: dashes }, { id: "custom.fillOpacity", value: 0 }]
      : []),
  ];
}

export function graph(
  about: About, unit: Unit, lines: Line[], links: Link[] = [],
): timeseries.PanelBuilder {
  const panel = new timeseries.PanelBuilder()
    .title(about.title)
    .description(about.description)
    .datasource(DATASOURCE)
    .height(8)
    .unit(UNITS[unit])
    .min(0)
    .fillOpacity(10)
    .showPoints(common.VisibilityMode.Never)
    .dataLinks(links)
    .legend(new common.VizLegendOptionsBuilder()
      .showLegend(true)
      .displayMode(common.LegendDisplayMode.List)
      .placement(common.LegendPlacement.Bottom))
    .tooltip(new common.VizTooltipOptionsBuilder()
      .mode(common.TooltipDisplayMode.Multi)
      .sort(common.SortOrder.Descending));
  lines.forEach((line, index) => {
    panel.withTarget(target(line.query, index).range().legendFormat(line.legend));
    panel.overrideByQuery(refId(index), lineStyle(line));
  });
  return panel;
}

export function stacked(panel: timeseries.PanelBuilder): timeseries.PanelBuilder {
  return panel
    .fillOpacity(70)
    .lineWidth(0)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal).group("A"));
}

export function statesGraph(title: string, whose: string, filter: string): timeseries.PanelBuilder {
  const description = `What the threads of ${whose} did while they wanted a CPU, in seconds per ` +
    "second. Running: had one. Stolen: the hypervisor or an interrupt took it. Throttled: a " +
    "quota held them back. Contention: it ran something else. Wakeup: they were queued, " +
    "yet it was idle.";
  return stacked(graph({ title, description }, "threads", STATES.map(
    (state) => ({ query: seconds(state, filter, ""), legend: state, color: state }))));
}

export function waitHeatmap(
  title: string, state: "contention" | "throttled", filter: string,
): heatmap.PanelBuilder {
  const howTo = "Needs histograms, which are off by default: start the agent with --histograms " +
    "(in the Helm chart, agent.histograms=true).";
  const buckets = `stallsplit_${state}_latency_seconds_bucket{${filter}}`;
  return new heatmap.PanelBuilder()
    .title(title)
    .description(`Waits per second, by the length of their ${state} part. ${howTo}`)
    .datasource(DATASOURCE)
    .height(9)
    .noValue(howTo)
    .maxDataPoints(120)
    .calculate(false)
    .color(new heatmap.HeatmapColorOptionsBuilder()
      .mode(heatmap.HeatmapColorMode.Opacity)
      .fill(COLORS[state])
      .scale(heatmap.HeatmapColorScale.Exponential)
      .exponent(0.5)
      .scheme("Oranges")
      .steps(64))
    .rowsFrame(new heatmap.RowsHeatmapOptionsBuilder().layout(common.HeatmapCellLayout.Le))
    .yAxis(new heatmap.YAxisConfigBuilder().unit("s").axisPlacement(common.AxisPlacement.Left))
    .cellValues(new heatmap.CellValuesBuilder().unit(UNITS.perSecond))
    .withTarget(target(`sum by (le) (rate(${buckets}[${STEP}]))`)
      .range()
      .format(prometheus.PromQueryFormat.Heatmap)
      .legendFormat("{{le}}"));
}
