
// The figure of a HeatMap of report/charts.py.
// Cells too small to be seen are drawn in blocks, each as its most unusual cell, so that one slow rank among thousands shows.

const LEAST_BLOCK = 3; // pixels
const LEAST_GAPPED = 8;
const LEAST_LABELLED = { width: 24, height: 13 };
const LEAST_LABEL_SIZE = 0.55; // against other text
const SHADES = 64;
const MOST_HEAT_TICKS = 16;
const LEAST_HEAT_US = 500;
const PALE = "#f0f2f5";

// `heatOf` a cell lies between the first and the last of `ticks`. Each scale has a least range, so that ordinary jitter stays pale.
function heatScale({ times, typical }) {
  const most = (least, valueOf) => times.reduce((all, row) => row.reduce((most, time, column) => Math.max(most, valueOf(time, column) || 0), all), least);
  if (typical.length) {
    const ratioOf = (time, column) => (time && typical[column] ? time / typical[column] : NaN);
    const reach = Math.ceil(Math.log2(most(2, ratioOf)));
    const factor = WHOLE.format(2 ** reach);
    const heatOf = (time, column) => Math.log2(ratioOf(time, column));
    return { heatOf, ticks: [-reach, 0, reach], labels: [`÷${factor}`, "same", `×${factor}`], colours: ["#5b93dd", PALE, "#c2410c"], turn: 0.5 };
  }
  const longest = most(LEAST_HEAT_US, (time) => time);
  const ticks = [0, longest / 2, longest];
  return { heatOf: (time) => time ?? NaN, ticks, labels: ticks.map(UNITS["µs"][1]), colours: [PALE, "#f2b37e", "#9a3412"], turn: 0.4 };
}

// The colours run from the first to the second until `turn`, and on to the third.
function colourOf(shade, { colours, turn }) {
  const share = shade / SHADES;
  const [from, to, way] = share < turn ? [colours[0], colours[1], share / turn] : [colours[1], colours[2], (share - turn) / (1 - turn)];
  const channel = (colour, place) => parseInt(colour.slice(place, place + 2), 16);
  return `rgb(${[1, 3, 5].map((place) => Math.round(channel(from, place) * (1 - way) + channel(to, place) * way))})`;
}

// The runs of cells in view along one side, each with the pixels that it covers.
function blocksAlong(scale, count) {
  const [first, last] = [Math.max(0, Math.round(scale.range[0])), Math.min(count - 1, Math.round(scale.range[1]))];
  const cell = scale.step();
  const [step, gap] = [Math.ceil(LEAST_BLOCK / cell), cell >= LEAST_GAPPED ? 1 : 0];
  return span(0, Math.floor((last - first) / step)).map((block) => {
    const [from, to] = [first + block * step, Math.min(last + 1, first + (block + 1) * step)];
    const [start, end] = [from, to].map((place) => Math.round(scale.of(place - 0.5)));
    // The last block may hold a single cell, and must not vanish.
    return { from, to, start: Math.min(start + gap, end - LEAST_BLOCK), end: end - gap };
  });
}

// What is twice as slow as usual comes before what is fast, however fast.
function mostUnusual(times, heatOf, rows, columns) {
  let [found, most] = [null, -1];
  for (let row = rows.from; row < rows.to; row++) {
    for (let column = columns.from; column < columns.to; column++) {
      const heat = heatOf(times[row][column], column);
      const weight = heat >= 1 ? 1 + heat : Math.min(1, Math.abs(heat) / 100);
      if (weight > most) [found, most] = [{ row, column, heat, time: times[row][column] }, weight];
    }
  }
  return found;
}

// All in the size at which the longest fits.
function cellLabels(cells, width) {
  const size = Math.min(0.9, (width - GAP) / Math.max(1, ...cells.map(({ text }) => widthOf(text))));
  const middle = ({ start, end }) => (start + end) / 2;
  const labels = cells.map(({ text, shade, rows, columns }) => label(text, { class: shade > 0.8 * SHADES ? "light" : "dark", x: middle(columns), y: middle(rows) }));
  return svgElement("g", { "font-size": `${size}em` }, ...(size >= LEAST_LABEL_SIZE ? labels : []));
}

function heatMarks(map, scale, area) {
  const [low, , high] = scale.ticks;
  const [outlines, labelled] = [new Map(), []];
  const across = blocksAlong(area.x, map.columns.length);
  const isLabelled = area.x.step() >= LEAST_LABELLED.width && area.y.step() >= LEAST_LABELLED.height;
  for (const rows of blocksAlong(area.y, map.rows.length)) {
    for (const columns of across) {
      const cell = mostUnusual(map.times, scale.heatOf, rows, columns);
      if (!cell) continue;
      const shade = Math.round(SHADES * clamp((cell.heat - low) / (high - low), 0, 1));
      outlines.set(shade, `${outlines.get(shade) ?? ""}M${columns.start},${rows.start}H${columns.end}V${rows.end}H${columns.start}z`);
      if (isLabelled) labelled.push({ text: duration(cell.time), shade, rows, columns });
    }
  }
  // A path for each shade, since an element for each block would be slow. The hottest lie on top.
  const shades = [...outlines].sort(([a], [b]) => a - b);
  return [...shades.map(([shade, d]) => svgElement("path", { class: "cells", fill: colourOf(shade, scale), d })), cellLabels(labelled, area.x.step())];
}

function heatKey(scale, { y }) {
  const height = y.length / (SHADES + 1);
  const strip = span(0, SHADES).map((shade) => svgElement("rect", { class: "cells", y: (SHADES - shade) * height, width: 8, height, fill: colourOf(shade, scale) }));
  const labels = scale.labels.map((text, place) => label(text, { class: "key-tick", x: 2 * GAP, y: y.length * (1 - place / 2) }));
  return [...strip, ...labels];
}

function heatFigure(map) {
  const pairwise = map.x.unit === "ranks";
  const [ranks, short] = [map.rows.map(String), map.columns.map(UNITS[map.x.unit][1])];
  const names = new Set(short).size === short.length ? short : map.columns.map((bytes) => `${WHOLE.format(bytes)} B`);
  const scale = heatScale(map);
  const hover = (area, x, y) => {
    const under = (side, count, pixel) => blocksAlong(side, count).findLast(({ start, end }) => pixel >= start - 1 && pixel <= end + 1);
    const [rows, columns] = [under(area.y, ranks.length, y), under(area.x, names.length, x)];
    const cell = rows && columns && mostUnusual(map.times, scale.heatOf, rows, columns);
    if (!cell) return null;
    const cells = (rows.to - rows.from) * (columns.to - columns.from);
    const where = `rank ${ranks[cell.row]} ${pairwise ? "with rank" : "at"} ${names[cell.column]}`;
    return { x, y, lines: [`${EXACT.format(cell.time)} µs`, where, cells > 1 && `the most unusual of ${WHOLE.format(cells)} cells here; drag to zoom`] };
  };
  return {
    x: { ...namedAxis(map.x.title, names, MOST_HEAT_TICKS), bare: true },
    y: { ...namedAxis("Rank", ranks, MOST_HEAT_TICKS), downward: true, bare: true },
    height: Math.min(420, 70 + 36 * Math.max(ranks.length, 2)),
    marks: (area) => heatMarks(map, scale, area),
    key: { labels: scale.labels, marks: (area) => heatKey(scale, area) },
    hover,
  };
}
