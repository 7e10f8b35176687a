// Elements and figures. Text only ever enters the page as text nodes.

function filled(made, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

const element = (tag, ...content) => filled(document.createElement(tag), ...content);
const svgElement = (tag, ...content) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...content);

function dropDown(label, names, onChange) {
  const options = names.map((name) => element("option", {}, name));
  return element("select", { "aria-label": label, change: (event) => onChange(event.target.selectedIndex) }, ...options);
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

const known = (value, words) => (value == null ? "" : words(value));
const figure = (value) => (Math.abs(value) >= 99.95 ? WHOLE : THREE_DIGITS).format(value);
const signedPercent = (share) => `${share < 0 ? "" : "+"}${(share * 100).toFixed(1)}%`;

function scaled(value, step, units, digits) {
  const power = Math.max(0, units.findLastIndex((_, place) => value >= step ** place));
  return `${digits(value / step ** power)} ${units[power]}`;
}

const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"], SHORT.format);
const duration = (microseconds, digits = figure) => scaled(microseconds, 1000, ["µs", "ms", "s"], digits);

// For each unit: a value in full, and as a tick on an axis.
const UNITS = {
  bytes: [size, size],
  "µs": [duration, (value) => duration(value, SHORT.format)],
  "GB/s": [(value) => `${figure(value)} GB/s`, SHORT.format],
  ranks: [(value) => `${value} rank${value === 1 ? "" : "s"}`, String],
  "%": [signedPercent],
  MiB: [(value) => `${figure(value)} MiB`],
  "": [(value) => (typeof value === "number" ? SHORT.format(value) : value)],
};
