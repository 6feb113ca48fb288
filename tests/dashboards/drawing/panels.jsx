// Grafana's panels are not on npm, but what they draw with is. Heatmaps are the exception.
import * as data from "@grafana/data";
import { setPluginImportUtils } from "@grafana/runtime";
import * as ui from "@grafana/ui";
import { TableNG } from "@grafana/ui/unstable";

function Nothing({ fieldConfig }) {
  const style = { display: "grid", placeItems: "center", height: "100%", textAlign: "center" };
  return <div style={{ ...style, color: ui.useTheme2().colors.text.secondary }}>{fieldConfig.defaults.noValue ?? "No data"}</div>;
}

function Graph(props) {
  const frames = props.data.series.filter((frame) => frame.length > 0);
  return frames.length === 0 ? <Nothing {...props} />
    : <ui.TimeSeries {...props} frames={frames} legend={props.options.legend} structureRev={props.data.structureRev} />;
}

function Figure(props) {
  const theme = ui.useTheme2();
  const [first] = data.getFieldDisplayValues({ ...props, ...props.options, theme, data: props.data.series });
  return <ui.BigValue {...props.options} width={props.width} height={props.height} theme={theme} value={first.display} count={1} />;
}

function Table(props) {
  const [frame] = props.data.series;
  data.cacheFieldDisplayNames(props.data.series);
  return !frame?.length ? <Nothing {...props} />
    : <TableNG {...props} sortBy={props.options.sortBy} data={frame} structureRev={props.data.structureRev} />;
}

function Text({ options, replaceVariables }) {
  const html = data.renderTextPanelMarkdown(replaceVariables(options.content));
  // biome-ignore lint/security/noDangerouslySetInnerHtml: Grafana's own sanitizer made it.
  return <div className="markdown-html" dangerouslySetInnerHTML={{ __html: html }} />;
}

function option(path, more) {
  return {
    id: path, path, name: path, editor: () => null, override: () => null, shouldApply: () => true,
    process: data.identityOverrideProcessor, ...more,
  };
}

function plugin(id, component, custom) {
  const made = new data.PanelPlugin(component);
  // biome-ignore lint/correctness/useHookAtTopLevel: it is named like a hook, and is none.
  made.useFieldConfig({
    useCustomConfig: (builder) => {
      for (const [path, defaultValue] of Object.entries(custom)) builder.addCustomEditor(option(path, { defaultValue }));
    },
  });
  made.meta = { id, name: id, info: { version: "13.2.2" } };
  return made;
}

export function registerPanels() {
  const ofNumbers = { shouldApply: (field) => field.type === "number" };
  data.standardFieldConfigEditorRegistry.setInit(() => [
    ...["unit", "displayName", "color", "noValue", "links", "mappings", "thresholds"].map((path) => option(path)),
    ...["min", "max", "decimals"].map((path) => option(path, ofNumbers)),
  ]);
  data.standardTransformersRegistry.setInit(() => ["merge", "organize"].map((id) => {
    const found = Object.values(data.standardTransformers).find((each) => each.id === id);
    return { ...found, transformation: Object.assign(async () => found, { operator: found.operator }) };
  }));
  const unset = (...paths) => Object.fromEntries(paths.map((path) => [path, undefined]));
  const plugins = {
    timeseries: plugin("timeseries", Graph, {
      drawStyle: "line", lineInterpolation: "linear", axisPlacement: "auto",
      ...unset("lineWidth", "lineStyle", "fillOpacity", "showPoints", "stacking", "axisSoftMax", "thresholdsStyle"),
    }),
    stat: plugin("stat", Figure, {}).setNoPadding(),
    table: plugin("table", Table, { align: "auto", cellOptions: { type: "auto" }, ...unset("width", "wrapText", "hideFrom.viz") }),
    text: plugin("text", Text, {}),
  };
  setPluginImportUtils({ getPanelPluginFromCache: (id) => plugins[id], importPanelPlugin: async (id) => plugins[id] });
}
