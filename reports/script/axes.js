
// An axis is a title, a `range`, and the `ticks` of any part of that range, each as [position, label].
// `position` takes a value to where it lies in the range, which for a logarithmic axis is its logarithm.

const MOST_TICKS = 7;
const MOST_NAMED_TICKS = 5;
const EXACT = new Intl.NumberFormat("en", { maximumSignificantDigits: 10 });

const everyNth = (items, most) => items.filter((_, place) => place % Math.ceil(items.length / most) === 0);
const span = (from, to) => Array.from({ length: to - from + 1 }, (_, place) => from + place);
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function padded([low, high], share, ifEmpty) {
  const room = share * (high - low) || ifEmpty;
  return [low - room, high + room];
}

// Multiples of 1, 2 or 5 times a power of ten.
function roundValues(low, high, leastStep = 0) {
  const rough = Math.max((high - low) / MOST_TICKS, leastStep);
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  return span(Math.ceil(low / step), Math.floor(high / step)).map((times) => Number((times * step).toPrecision(12)));
}

function linearAxis({ title, unit }, values, range) {
  const [low, high] = values.length ? extent(values) : [0, 0];
  const plain = (value) => (value && Math.abs(Math.log10(Math.abs(value))) > 7 ? value.toExponential() : EXACT.format(value));
  const label = unit === "%" ? (share) => `${share > 0 ? "+" : ""}${plain(100 * share)}%` : plain;
  const leastStep = !unit && values.every(Number.isInteger) ? 1 : 0;
  return {
    title,
    position: (value) => value,
    range: range ?? padded([low, high], 0.05, Math.abs(low) || 1),
    ticks: (from, to) => roundValues(from, to, leastStep).map((value) => [value, label(value)]),
  };
}

function decades(low, high, steps) {
  return span(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))).flatMap((power) => steps.map((step) => step * 10 ** power));
}

function logTicks(unit, measured, low, high) {
  const within = (values) => values.filter((value) => value >= low && value <= high);
  if (unit === "ranks" || (unit === "bytes" && high < 4.2 * low)) return everyNth(within(measured), 2 * MOST_TICKS);
  if (unit === "bytes") {
    const powers = span(Math.max(0, Math.ceil(Math.log2(low))), Math.floor(Math.log2(high)));
    const step = [1, 2, 4].find((each) => powers.length / each <= MOST_TICKS + 1) ?? 10;
    return powers.filter((power) => power % step === 0).map((power) => 2 ** power);
  }
  const ticks = within(decades(low, high, high / low > 1500 ? [1] : [1, 2, 5]));
  return ticks.length > 1 ? ticks : roundValues(low, high);
}

function logAxis({ title, unit }, values) {
  const measured = [...new Set(values)].filter((value) => value > 0).sort((a, b) => a - b);
  let [low, high] = [measured[0] ?? 1, measured.at(-1) ?? 1];
  if (unit !== "ranks" && unit !== "bytes") {
    // Out to the next ticks, so that every point lies between two.
    const ticks = decades(low, high, high / low > 200 ? [1] : [1, 2, 5]);
    [low, high] = [ticks.findLast((tick) => tick <= low) ?? low, ticks.find((tick) => tick >= high) ?? high];
  }
  return {
    title,
    position: Math.log10,
    range: padded([Math.log10(low), Math.log10(high)], 0.04, 0.3),
    ticks: (from, to) => logTicks(unit, measured, 10 ** from, 10 ** to).map((value) => [Math.log10(value), UNITS[unit][1](value)]),
  };
}

// The places 0, 1, 2 and so on, each with a name.
function namedAxis(title, names, mostTicks, range = [-0.5, names.length - 0.5]) {
  const places = (from, to) => span(Math.max(0, Math.ceil(from)), Math.min(names.length - 1, Math.floor(to)));
  return {
    title,
    position: (place) => place,
    range,
    ticks: (from, to) => everyNth(places(from, to), mostTicks).map((place) => [place, names[place]]),
  };
}
