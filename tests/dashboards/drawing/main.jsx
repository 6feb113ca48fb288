// Draws a dashboard with Grafana's front end. The query gives board, prometheus, from, to, theme
// and var-NAME.
import { createTheme } from "@grafana/data";
import { config } from "@grafana/runtime";
import * as scenes from "@grafana/scenes";
import { GlobalStyles, PortalContainer, ThemeContext } from "@grafana/ui";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router-dom";

import { registerPanels } from "./panels.jsx";
import { connect } from "./server.js";

const given = Object.fromEntries(new URLSearchParams(location.search));

function toVariable({ type, multi, current, ...rest }) {
  const value = given[`var-${rest.name}`] ?? current?.value ?? "";
  const state = { ...rest, value, text: value, isMulti: multi, options: [] };
  return type === "datasource" ? new scenes.DataSourceVariable({ ...state, pluginId: rest.query })
    : new scenes.QueryVariable(state);
}

function toPanel(panel, $variables) {
  const { title, description, options, fieldConfig, datasource, targets, maxDataPoints } = structuredClone(panel);
  const $data = targets && new scenes.SceneDataTransformer({
    transformations: panel.transformations ?? [],
    $data: new scenes.SceneQueryRunner({ datasource, queries: targets, maxDataPoints: maxDataPoints ?? 500 }),
  });
  return new scenes.VizPanel({ pluginId: panel.type, title, description, options, fieldConfig, $data, $variables });
}

function toRepeated(panel) {
  const copy = ({ value, label }) => new scenes.SceneFlexItem({
    height: 38 * panel.gridPos.h - 8,
    body: toPanel(panel, new scenes.SceneVariableSet({
      variables: [new scenes.LocalValueVariable({ name: panel.repeat, value, text: label })],
    })),
  });
  return new scenes.SceneByVariableRepeater({
    variableName: panel.repeat, getLayoutChild: copy, body: new scenes.SceneFlexLayout({ children: [] }),
  });
}

function toCell(panel) {
  const { x, y, w: width, h: height } = panel.gridPos;
  return panel.type === "row"
    ? new scenes.SceneGridRow({ y, title: panel.title, isCollapsed: panel.collapsed, children: [] })
    : new scenes.SceneGridItem({ x, y, width, height, body: panel.repeat ? toRepeated(panel) : toPanel(panel) });
}

async function draw() {
  const board = await (await fetch(`${given.board}.json`)).json();
  const theme = createTheme({ colors: { mode: given.theme } });
  Object.assign(config, { theme2: theme, theme: theme.v1 });
  registerPanels();
  connect(given.prometheus, () => scene);
  const scene = new scenes.EmbeddedScene({
    $timeRange: new scenes.SceneTimeRange({ from: given.from, to: given.to, timeZone: "utc" }),
    $variables: new scenes.SceneVariableSet({ variables: board.templating.list.map(toVariable) }),
    controls: [new scenes.VariableValueSelectors({})],
    body: new scenes.SceneGridLayout({ children: board.panels.map(toCell) }),
  });
  createRoot(document.getElementById("root")).render(
    <BrowserRouter>
      <ThemeContext.Provider value={theme}>
        <GlobalStyles /><PortalContainer /><scene.Component model={scene} />
      </ThemeContext.Provider>
    </BrowserRouter>);
}

draw();
