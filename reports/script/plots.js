
// The figures of a Plot of report/charts.py: lines and points, or stacked bars.

const COLOURS = ["#2563c9", "#e07b00", "#0f9485", "#8b4fc9", "#c9407f", "#6b7686", "#7f8c12", "#2ba3d6", "#8c5a32"];
// By the glyph that stands for it in the legend, a marker's outline around 0,0.
const OUTLINES = {
  "●": "M3.5,0a3.5,3.5 0 1 1-7,0a3.5,3.5 0 1 1 7,0z",
  "■": "M-3.5-3.5h7v7h-7z",
  "◆": "M0-4.6L4.6,0 0,4.6-4.6,0z",
  "▼": "M-4-2.5h8L0,4z",
  "★": "M0-5L1.2-1.6 4.8-1.5 1.9.6 2.9,4 0,2-2.9,4-1.9.6-4.8-1.5-1.2-1.6z",
  "✚": "M-1.4-4.2h2.8v2.8h2.8v2.8h-2.8v2.8h-2.8v-2.8h-2.8v-2.8h2.8z",
  "▶": "M-2.5-4v8L4,0z",
  "▲": "M-4,2.5h8L0-4z",
  "✖": "M0-2l2-2 2,2-2,2 2,2-2,2-2-2-2,2-2-2 2-2-2-2 2-2z",
};
const LINE_GLYPHS = ["●", "■", "◆", "▼", "★", "✚", "▶"];
const OUTCOME_STYLES = {
  REGRESSED: { colour: "#b3261e", glyph: "▲", scale: 1.6 },
  FAIL: { colour: "#b3261e", glyph: "✖", scale: 1.6 },
  IMPROVED: { colour: "#14713d", glyph: "▼", scale: 1.6 },
  INCONCLUSIVE: { colour: "#c98a12", glyph: "◆", scale: 1 },
  SAME: { colour: "#8792a2", glyph: "●", scale: 0.85 },
};
const MOST_MARKERS = 40; // on a line
const HOVER_REACH = 20;
const BAR_SHARE = 0.7; // of its row

function styleOf(trace) {
  if (trace.style in OUTCOME_STYLES) return OUTCOME_STYLES[trace.style];
  const glyph = trace.mark === "bars" ? "■" : LINE_GLYPHS[trace.style % LINE_GLYPHS.length];
  return { colour: COLOURS[trace.style % COLOURS.length], glyph, scale: 1 };
}

const fullName = (trace) => (trace.mark === "baseline" ? `${trace.name}, baseline` : trace.name);
const wordsFor = (axis, value) => (axis.labels.length ? axis.labels[value] : UNITS[axis.unit][0](value));
const comparesLines = (plot) => plot.x.log && plot.y.log;

// Every line at one size or rank count, the fastest first, with how much slower each other one is.
function allLinesAt(at, plot, lines) {
  const costOf = (value) => (plot.y.unit === "GB/s" ? 1 / value : value);
  // A line can have several points at one rank count, one for each count of nodes.
  const points = lines.flatMap((trace) => trace.x.flatMap((x, point) => (x === at ? [{ trace, value: trace.y[point], note: trace.notes[point] }] : [])));
  points.sort((a, b) => costOf(a.value) - costOf(b.value));
  return points.map(({ trace, value, note }) => {
    const ratio = figure(costOf(value) / costOf(points[0].value));
    return `${fullName(trace)}: ${wordsFor(plot.y, value)}${ratio === figure(1) ? "" : `, ${ratio}× slower`}${note ? ` (${note})` : ""}`;
  });
}

function pointText(trace, point, plot, shown) {
  const [x, y] = [wordsFor(plot.x, trace.x[point]), (value) => wordsFor(plot.y, value)];
  const [value, note, [low, high] = []] = [trace.y[point], trace.notes[point], trace.interval[point]];
  const all = comparesLines(plot) ? allLinesAt(trace.x[point], plot, shown.filter(({ mark }) => mark !== "points")) : [];
  if (all.length) return [`At ${x}`, ...all];
  if (trace.interval.length) return [y(value), low != null && `from ${y(low)} to ${y(high)}`, note, fullName(trace)];
  return [`${y(value)} at ${plot.x.unit ? "" : `${plot.x.title.toLowerCase()} `}${x}`, fullName(trace), note];
}

// Of two points in one place, the one that is drawn on top.
function nearestPoint(area, x, y, plot, shown) {
  let [nearest, reach] = [null, comparesLines(plot) ? Infinity : HOVER_REACH];
  for (const trace of shown) {
    trace.x.forEach((value, point) => {
      const at = { x: area.x.of(value), y: area.y.of(trace.y[point]) };
      const distance = Math.hypot(at.x - x, at.y - y);
      const isInView = at.x >= 0 && at.x <= area.x.length && at.y >= 0 && at.y <= area.y.length;
      if (isInView && distance <= reach) [nearest, reach] = [{ ...at, trace, point }, distance];
    });
  }
  return nearest && { ...nearest, lines: pointText(nearest.trace, nearest.point, plot, shown) };
}

function traceMarks(trace, area) {
  const { colour, glyph, scale } = trace.mark === "baseline" ? { ...styleOf(trace), glyph: "●", scale: 0.45 } : styleOf(trace);
  const points = trace.x.map((value, point) => {
    const [x, y] = [area.x.of(value), area.y.of(trace.y[point])];
    return Number.isFinite(x + y) && { x, y, isHollow: trace.hollow[point], ends: trace.interval[point] };
  });
  const through = (isOn) => points.map((point, place) => (isOn(point) ? `${isOn(points[place - 1]) ? "L" : "M"}${point.x},${point.y}` : "")).join("");
  const strokes = {};
  if (trace.mark === "points") {
    const bar = ({ x, y, ends }) => `M${x},${ends.map((end) => (end == null ? y : area.y.of(end))).join("V")}`;
    strokes.interval = points.filter((point) => point.ends).map(bar).join("");
  } else {
    // A line that runs into oversubscribed points is solid only between points that can be trusted.
    strokes.dotted = trace.hollow.includes(true) && through(Boolean);
    strokes.stroke = through((point) => point && !point.isHollow);
  }
  const marked = trace.mark === "line" && points.length > MOST_MARKERS ? [] : points.filter(Boolean);
  const paths = Object.entries(strokes).map(([kind, d]) => d && svgElement("path", { class: kind, d }));
  const markers = marked.map(({ x, y, isHollow }) =>
    svgElement("path", { class: isHollow ? "point hollow" : "point", d: OUTLINES[glyph], transform: `translate(${x},${y}) scale(${scale})` }));
  return svgElement("g", { class: `trace ${trace.mark}`, color: colour }, ...paths.filter(Boolean), ...markers);
}

// The line of no change, and the threshold around it.
function changeMarks({ x, y }, threshold) {
  const zero = svgElement("path", { class: "zero", d: `M0,${y.of(0)}H${x.length}` });
  const band = { class: "threshold", x: -1, width: x.length + 2, y: y.of(threshold), height: y.of(-threshold) - y.of(threshold) };
  return threshold ? [svgElement("rect", band), zero] : [zero];
}

// One very wide interval must not flatten the points and the threshold, so it runs off the chart.
function changeRange({ traces, threshold }) {
  const [low, high] = extent([-threshold, threshold, ...traces.flatMap((trace) => trace.y)]);
  const [lowest, highest] = extent([low, high, ...traces.flatMap((trace) => trace.interval.flat())]);
  const reach = Math.max(4 * threshold, (high - low) / 2);
  return padded([Math.max(lowest, low - reach), Math.min(highest, high + reach)], 0.05, 0);
}

// A linear axis closes in on the lines that are shown. The others stay as they are.
function plotAxis(plot, side, shown) {
  const axis = plot[side];
  const valuesOf = (traces) => traces.flatMap((trace) => (side === "y" ? [...trace.y, ...trace.interval.flat()] : trace.x)).filter(Number.isFinite);
  if (axis.labels.length) return namedAxis(axis.title, axis.labels, MOST_NAMED_TICKS, padded(extent(valuesOf(plot.traces)), 0.04, 1));
  if (axis.log) return logAxis(axis, valuesOf(plot.traces));
  return linearAxis(axis, valuesOf(shown), side === "y" && plot.threshold ? changeRange(plot) : null);
}

function plotFigure(plot, shown) {
  return {
    x: plotAxis(plot, "x", shown),
    y: plotAxis(plot, "y", shown),
    marks: (area) => [...(plot.y.unit === "%" ? changeMarks(area, plot.threshold) : []), ...shown.map((trace) => traceMarks(trace, area))],
    hover: (area, x, y) => nearestPoint(area, x, y, plot, shown),
  };
}

function barFigure(plot, shown) {
  const names = [...new Set(plot.traces.flatMap((trace) => trace.y))];
  const totals = names.map(() => 0);
  const bars = shown.flatMap((trace) => trace.x.map((value, point) => {
    const row = names.indexOf(trace.y[point]);
    return { trace, value, row, note: trace.notes[point], from: totals[row], to: (totals[row] += value) };
  })).filter(({ value }) => value > 0);
  const boxOf = ({ row, from, to }, { x, y }) => {
    const top = y.of(row - BAR_SHARE / 2);
    return { x: x.of(from), y: top, width: x.of(to) - x.of(from), height: y.of(row + BAR_SHARE / 2) - top };
  };
  const middleOf = (box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
  const marks = (area) => bars.flatMap((bar) => {
    const [box, text] = [boxOf(bar, area), figure(bar.value)];
    const inside = widthOf(text) + GAP <= box.width && label(text, { class: "light", ...middleOf(box) });
    return [svgElement("rect", { class: "bar", fill: styleOf(bar.trace).colour, ...box }), inside];
  });
  const hover = (area, x, y) => {
    const distanceTo = (bar) => Math.max(0, area.x.of(bar.from) - x, x - area.x.of(bar.to));
    const [bar] = bars.filter(({ row }) => row === Math.round(area.y.at(y))).sort((a, b) => distanceTo(a) - distanceTo(b));
    return bar && distanceTo(bar) <= HOVER_REACH && { x, y, lines: [wordsFor(plot.x, bar.value), bar.trace.name, bar.note] };
  };
  return {
    x: linearAxis(plot.x, totals, [0, 1.05 * Math.max(...totals) || 1]),
    y: { ...namedAxis(plot.y.title, names, names.length), downward: true, bare: true },
    height: 60 + 30 * Math.max(names.length, 2),
    marks,
    hover,
  };
}
