
// From the charts of report/charts.py to plotly's figures.

const COLOURS = ["#2563c9", "#e07b00", "#0f9485", "#8b4fc9", "#c9407f", "#6b7686", "#7f8c12", "#2ba3d6", "#8c5a32"];
const SHAPES = [
  ["circle", "●"], ["square", "■"], ["diamond", "◆"], ["triangle-down", "▼"], ["star", "★"], ["cross", "✚"],
  ["triangle-right", "▶"],
];
const OUTCOME_STYLES = {
  REGRESSED: { colour: "#b3261e", shape: "triangle-up", glyph: "▲", size: 11 },
  FAIL: { colour: "#b3261e", shape: "x", glyph: "✖", size: 11 },
  IMPROVED: { colour: "#14713d", shape: "triangle-down", glyph: "▼", size: 11 },
  INCONCLUSIVE: { colour: "#c98a12", shape: "diamond", glyph: "◆", size: 7 },
  SAME: { colour: "#8792a2", shape: "circle", glyph: "●", size: 6 },
};
const MOST_TICKS = 7;
const MOST_NAMED_TICKS = 5;
const MOST_LABELLED_COLUMNS = 8;
const LEAST_HEAT_US = 500;
const PALE = "#f0f2f5";
const GRID = "#eceff3";

function styleOf(trace) {
  if (trace.style in OUTCOME_STYLES) return OUTCOME_STYLES[trace.style];
  const [shape, glyph] = trace.mark === "bars" ? SHAPES[1] : SHAPES[trace.style % SHAPES.length];
  return { colour: COLOURS[trace.style % COLOURS.length], shape, glyph, size: 7 };
}

// plotly reads a few HTML tags in labels.
const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const hoverText = (headline, ...lines) => [`<b>${literal(headline)}</b>`, ...lines.filter(Boolean).map(literal)].join("<br>");
const axisTitle = (text) => ({ text: literal(text), standoff: 10, font: { size: 11 } });
const everyNth = (items, most) => items.filter((_, place) => place % Math.ceil(items.length / most) === 0);
const span = (from, to) => Array.from({ length: to - from + 1 }, (_, place) => from + place);

function logTicks(unit, values) {
  const sorted = [...new Set(values)].sort((a, b) => a - b);
  const [low, high] = [sorted[0], sorted.at(-1)];
  if (unit === "ranks" || (unit === "bytes" && high < 4 * low)) return everyNth(sorted, 2 * MOST_TICKS);
  if (unit === "bytes") {
    const powers = span(Math.ceil(Math.log2(low)), Math.floor(Math.log2(high)));
    const step = [1, 2, 4].find((each) => powers.length / each <= MOST_TICKS) ?? 10;
    return powers.filter((power) => power % step === 0).map((power) => 2 ** power);
  }
  const steps = high / low > 200 ? [1] : [1, 2, 5];
  const ticks = span(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))).flatMap((power) => steps.map((step) => step * 10 ** power));
  return ticks.slice(Math.max(0, ticks.findLastIndex((tick) => tick <= low)), ticks.findIndex((tick) => tick >= high) + 1);
}

function plotlyAxis(axis, values) {
  const common = { title: axisTitle(axis.title), automargin: true, gridcolor: GRID, zerolinecolor: "#b9c1cc" };
  if (typeof values[0] === "string") return { ...common, type: "category", autorange: "reversed", ticksuffix: "  " };
  if (axis.labels.length) {
    const tickvals = everyNth([...axis.labels.keys()], MOST_NAMED_TICKS);
    return { ...common, tickvals, ticktext: tickvals.map((place) => literal(axis.labels[place])), zeroline: false };
  }
  if (!axis.log) return { ...common, tickformat: axis.unit === "%" ? "+.1~%" : "", zeroline: axis.unit === "%" };
  const ticks = logTicks(axis.unit, values);
  const logs = [...ticks, ...values].map(Math.log10).sort((a, b) => a - b);
  const room = 0.04 * (logs.at(-1) - logs[0]) || 0.3;
  const range = [logs[0] - room, logs.at(-1) + room];
  return { ...common, type: "log", range, tickvals: ticks, ticktext: ticks.map((tick) => UNITS[axis.unit][1](tick)), tickangle: 0 };
}

const comparesLines = (plot) => plot.x.log && plot.y.log;
const fullName = (trace) => (trace.mark === "baseline" ? `${trace.name}, baseline` : trace.name);

// Every line at one size or rank count, the fastest first, with how much slower each other one is.
function allLinesAt(at, plot, shown) {
  const points = shown.filter((trace) => trace.mark !== "points" && trace.x.includes(at)).map((trace) => {
    const point = trace.x.indexOf(at);
    const value = trace.y[point];
    return { name: fullName(trace), value, note: trace.notes[point], cost: plot.y.unit === "GB/s" ? 1 / value : value };
  });
  points.sort((a, b) => a.cost - b.cost);
  const lines = points.map(({ name, value, note, cost }, place) => {
    const ratio = place ? `, ${figure(cost / points[0].cost)}× slower` : "";
    return `${name}: ${UNITS[plot.y.unit][0](value)}${ratio}${note ? ` (${note})` : ""}`;
  });
  return hoverText(`At ${UNITS[plot.x.unit][0](at)}`, ...lines);
}

function plotlyTrace(trace, plot, shown) {
  const { colour, shape, size } = styleOf(trace);
  const [x, y] = [plot.x, plot.y].map((axis) => (axis.labels.length ? (place) => axis.labels[place] : UNITS[axis.unit][0]));
  const name = fullName(trace);
  const hovertext = trace.x.map((at, point) => {
    const [value, note, [low, high] = []] = [trace.y[point], trace.notes[point], trace.interval[point]];
    if (comparesLines(plot)) return allLinesAt(at, plot, shown);
    if (trace.mark === "bars") return hoverText(x(at), name, note);
    if (trace.interval.length) return hoverText(y(value), low != null && `from ${y(low)} to ${y(high)}`, note, name);
    return hoverText(`${y(value)} at ${plot.x.unit ? "" : `${plot.x.title.toLowerCase()} `}${x(at)}`, name, note);
  });
  const common = { name: literal(name), x: trace.x, y: trace.y, hovertext, hoverinfo: "text" };
  if (trace.mark === "bars") {
    const labels = { text: trace.x.map(figure), textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: { color: "#fff" } };
    return { ...common, ...labels, type: "bar", orientation: "h", y: trace.y.map(literal), marker: { color: colour } };
  }
  const symbol = trace.x.map((_, point) => shape + (trace.hollow[point] || trace.mark === "baseline" ? "-open" : ""));
  const marker = { color: colour, symbol, size };
  if (trace.mark === "baseline") {
    const line = { color: colour, width: 1.3, dash: "4px,3px" };
    return { ...common, mode: "lines+markers", opacity: 0.7, line, marker: { color: colour, size: 3 } };
  }
  if (trace.mark === "line") {
    const line = { color: colour, width: 1.8, dash: trace.hollow.includes(true) ? "1.5px,3px" : "solid" };
    return { ...common, mode: trace.x.length > 40 ? "lines" : "lines+markers", line, marker };
  }
  const reach = (end) => trace.interval.map((ends, point) => (ends[end] == null ? 0 : Math.abs(ends[end] - trace.y[point])));
  const error_y = { array: reach(1), arrayminus: reach(0), color: `${colour}99`, thickness: 1.3, width: 0 };
  return { ...common, mode: "markers", marker, error_y };
}

// A line that runs into oversubscribed points is solid only between points that can be trusted.
function trustedStretch(trace, drawn) {
  if (!trace.hollow.includes(true) || !trace.hollow.includes(false)) return [];
  const y = trace.y.map((value, point) => (trace.hollow[point] ? null : value));
  return [{ x: trace.x, y, mode: "lines", hoverinfo: "skip", line: { ...drawn.line, dash: "solid" } }];
}

function thresholdBand(threshold) {
  const across = { xref: "paper", x0: 0, x1: 1, layer: "below" };
  const edge = (y) => ({ ...across, type: "line", y0: y, y1: y, line: { color: "#8792a2", width: 1, dash: "4px,3px" } });
  const band = { ...across, type: "rect", y0: -threshold, y1: threshold, fillcolor: "#14713d14", line: { width: 0 } };
  return [band, edge(-threshold), edge(threshold)];
}

// One very wide interval must not flatten the points and the threshold, so it runs off the chart.
function changeRange({ traces, threshold }) {
  const extent = (values) => [Math.min(-threshold, ...values), Math.max(threshold, ...values)];
  const [low, high] = extent(traces.flatMap((trace) => trace.y));
  const [lowest, highest] = extent(traces.flatMap((trace) => trace.interval.flat()));
  const reach = Math.max(4 * threshold, (high - low) / 2);
  const [from, to] = [Math.max(Math.min(low, lowest), low - reach), Math.min(Math.max(high, highest), high + reach)];
  return [from - 0.05 * (to - from), to + 0.05 * (to - from)];
}

function plotFigure(plot, hidden) {
  const shown = plot.traces.filter((trace) => !hidden.has(trace.name));
  const data = shown.flatMap((trace) => {
    const drawn = plotlyTrace(trace, plot, shown);
    return [drawn, ...trustedStretch(trace, drawn)];
  });
  const [xaxis, yaxis] = ["x", "y"].map((side) => plotlyAxis(plot[side], plot.traces.flatMap((trace) => trace[side])));
  if (plot.threshold) yaxis.range = changeRange(plot);
  const bars = plot.traces[0].mark === "bars" && plot.traces[0].y.length;
  const stacked = { barmode: "stack", bargap: 0.3, height: 60 + 30 * Math.max(bars, 2), uniformtext: { mode: "hide", minsize: 9 } };
  return { data, layout: { xaxis, yaxis, shapes: known(plot.threshold, thresholdBand) || [], ...(bars && stacked), hoverdistance: comparesLines(plot) ? -1 : 20 } };
}

function heatAxis(title, labels, most) {
  const tickvals = everyNth([...labels.keys()], most);
  const ticks = { tickvals, ticktext: tickvals.map((place) => labels[place]), tickangle: 0, ticklabelstandoff: 4 };
  return { title: axisTitle(title), type: "category", ...ticks, automargin: true, showgrid: false };
}

// Each scale has a least range, so that ordinary jitter stays pale.
function heatColours({ times, typical }) {
  if (typical.length) {
    const z = times.map((row) => row.map((time, column) => (time ? Math.log2(time / typical[column]) : null)));
    const reach = Math.ceil(z.flat().reduce((most, steps) => Math.max(most, steps), 1));
    const factor = WHOLE.format(2 ** reach);
    return { z, ticks: [-reach, 0, reach], ticktext: [`÷${factor}`, "same", `×${factor}`], colorscale: [[0, "#5b93dd"], [0.5, PALE], [1, "#c2410c"]] };
  }
  const longest = times.flat().reduce((most, time) => Math.max(most, time), LEAST_HEAT_US);
  const ticks = [0, longest / 2, longest];
  return { z: times, ticks, ticktext: ticks.map((tick) => duration(tick, SHORT.format)), colorscale: [[0, PALE], [0.4, "#f2b37e"], [1, "#9a3412"]] };
}

function heatFigure(map) {
  const pairwise = map.x.unit === "ranks";
  const [y, short] = [map.rows.map(String), map.columns.map(UNITS[map.x.unit][1])];
  const x = new Set(short).size === short.length ? short : map.columns.map((bytes) => `${WHOLE.format(bytes)} B`);
  const { z, ticks, ticktext, colorscale } = heatColours(map);
  const labelled = Math.max(x.length, y.length / 2) <= MOST_LABELLED_COLUMNS;
  const trace = {
    type: "heatmap", x, y, z, zmin: ticks[0], zmax: ticks.at(-1), colorscale,
    colorbar: { thickness: 8, outlinewidth: 0, ypad: 0, tickvals: ticks, ticktext },
    xgap: x.length <= 64 ? 2 : 0,
    ygap: y.length <= 32 ? 2 : 0,
    customdata: map.times,
    hovertemplate: `<b>%{customdata:,} µs</b><br>rank %{y} ${pairwise ? "with rank" : "at"} %{x}<extra></extra>`,
    hoverongaps: false,
    ...(labelled && { text: map.times.map((row) => row.map((time) => known(time, duration))), texttemplate: "%{text}" }),
  };
  const xaxis = heatAxis(map.x.title, x, pairwise ? 16 : MOST_TICKS);
  const yaxis = { ...heatAxis("Rank", y, 16), autorange: "reversed" };
  return { data: [trace], layout: { xaxis, yaxis, height: Math.min(420, 70 + 36 * Math.max(y.length, 2)) } };
}

function draw(target, chart, hidden, onPaper) {
  const { data, layout } = chart.times ? heatFigure(chart) : plotFigure(chart, hidden);
  const font = { family: getComputedStyle(document.body).fontFamily, size: onPaper ? 9 : 11.5, color: "#5b6675" };
  const hoverlabel = { bgcolor: "#fff", bordercolor: "#cfd5de", align: "left", font: { ...font, color: "#1b2430" } };
  const height = layout.height ?? (onPaper ? 200 : 310);
  const common = { font, hoverlabel, hovermode: "closest", showlegend: false, margin: { l: 8, r: 20, t: 10, b: 8 } };
  target.style.height = `${height}px`;
  return Plotly.react(target, data, { ...common, ...layout, height }, { displayModeBar: false, responsive: !onPaper, staticPlot: onPaper });
}
