/* The page's static files, which are built into the program. */
#pragma once

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

/* X(symbol, file, path, type) for each. */
#define WEB_FILES(X)                                                                               \
    X(web_index, "index.html", "/", HTML)                                                          \
    X(web_style, "style.css", "/page/style.css", "text/css; charset=utf-8")                        \
    X(web_icon, "icon.svg", "/page/icon.svg", "image/svg+xml")                                     \
    X(web_main, "main.js", "/page/main.js", SCRIPT)                                                \
    X(web_api, "api.js", "/page/api.js", SCRIPT)                                                   \
    X(web_place, "place.js", "/page/place.js", SCRIPT)                                             \
    X(web_dom, "dom.js", "/page/dom.js", SCRIPT)                                                   \
    X(web_axis, "axis.js", "/page/axis.js", SCRIPT)                                                \
    X(web_chart, "chart.js", "/page/chart.js", SCRIPT)                                             \
    X(web_node, "node.js", "/page/node.js", SCRIPT)                                                \
    X(web_workload, "workload.js", "/page/workload.js", SCRIPT)                                    \
    X(web_incident, "incident.js", "/page/incident.js", SCRIPT)                                    \
    X(web_timeline, "timeline.js", "/page/timeline.js", SCRIPT)

#define DECLARE_WEB_FILE(symbol, file, path, type) extern const char symbol[];
WEB_FILES(DECLARE_WEB_FILE)
