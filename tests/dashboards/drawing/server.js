// Stands in for Grafana's server between its Prometheus data source and a real Prometheus.
import { EventBusSrv, locationUtil, rangeUtil } from "@grafana/data";
import { PrometheusDatasource } from "@grafana/prometheus";
import * as runtime from "@grafana/runtime";
import { sceneGraph } from "@grafana/scenes";
import { from, map } from "rxjs";

const SCRAPE = "60s";

function toFrame(query, step, resultType, { metric, values, value }) {
  const points = values ?? [value];
  const legend = query.legendFormat?.replace(/{{(\w+)}}/g, (_, label) => metric[label] ?? "");
  return {
    schema: {
      refId: query.refId,
      meta: { type: values ? "timeseries-multi" : "numeric-multi", typeVersion: [0, 1], custom: { resultType } },
      fields: [
        { name: "Time", type: "time", config: { interval: 1000 * step } },
        { name: "Value", type: "number", labels: metric, config: { displayNameFromDS: legend || undefined } },
      ],
    },
    data: { values: [points.map(([time]) => 1000 * time), points.map(([, text]) => Number(text))] },
  };
}

export function connect(prometheus, getScene) {
  async function ask(path, parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
    const reply = await (await fetch(`${prometheus}${path}?${new URLSearchParams(given)}`)).json();
    if (reply.status !== "success") console.error(`${reply.error}: ${parameters.query}`);
    return reply;
  }

  async function run(query, start, end) {
    const scrape = rangeUtil.intervalToSeconds(SCRAPE);
    const step = Math.max(Math.round(query.intervalMs / 1000), scrape);
    const seconds = { rate_interval: Math.max(step + scrape, 4 * scrape), interval: step, range: Math.round(end - start) };
    const text = query.expr.replace(/\$__(\w+)/g, (_, name) => `${seconds[name]}s`);
    const { data } = await (query.instant ? ask("/api/v1/query", { query: text, time: end })
      : ask("/api/v1/query_range", { query: text, start: start - start % step, end, step }));
    return [query.refId, { status: 200, frames: data.result.map((row) => toFrame(query, step, data.resultType, row)) }];
  }

  async function answer(request) {
    const { url, params, data: body } = request;
    const [path, search] = url.replace(/.*?\/api\/v1\//, "/api/v1/").split("?");
    window.unanswered++;
    const data = url.includes("/ds/query")
      ? { results: Object.fromEntries(await Promise.all(body.queries.map((each) => run(each, body.from / 1000, body.to / 1000)))) }
      : await ask(path, { ...Object.fromEntries(new URLSearchParams(search)), ...params, ...body });
    window.unanswered--;
    return { ok: true, status: 200, data, config: request, headers: new Headers() };
  }

  const templates = {
    replace: (text, scope, format) =>
      sceneGraph.interpolate(scope?.__sceneObject?.value.valueOf() ?? getScene(), text, scope, format),
    containsTemplate: (text) => Boolean(text?.includes("$")),
    getVariables: () => [],
    getAdhocFilters: () => [],
    updateTimeRange: () => {},
  };
  const settings = {
    id: 1, uid: "metrics", name: "Metrics", type: "prometheus", isDefault: true, access: "proxy", url: "/proxy",
    meta: { id: "prometheus", metrics: true, info: { logos: {} } },
    jsonData: { httpMethod: "GET", timeInterval: SCRAPE, prometheusType: "Prometheus", prometheusVersion: "2.42.0" },
  };
  window.unanswered = 0;
  locationUtil.initialize({ config: { appSubUrl: "" }, getTimeRangeForUrl: () => ({}), getVariablesUrlParams: () => ({}) });
  runtime.config.datasources = { [settings.name]: settings };
  runtime.setAppEvents(new EventBusSrv());
  runtime.setTemplateSrv(templates);
  runtime.setBackendSrv({
    fetch: (request) => from(answer(request)),
    get: async (url, params) => (await answer({ url, params })).data,
  });
  const source = new PrometheusDatasource(settings, templates);
  runtime.setDataSourceSrv({ get: async () => source, getList: () => [settings], getInstanceSettings: () => settings });
  runtime.setRunRequest((chosen, request, query) => from(query ? query(request) : chosen.query(request)).pipe(
    map(({ data }) => ({ state: "Done", series: data, annotations: [], request, timeRange: request.range }))));
}
