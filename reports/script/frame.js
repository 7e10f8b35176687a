
// What all charts share: the axes around an area, hover text, zoom, and following the page's width.
//
// A figure has the axes `x` and `y`, and may have a `height`, and on its right a `key` with `labels` and `marks`.
// `marks(area)` are SVG elements, and `hover(area, x, y)` is the nearest { x, y, lines }, if any; all in pixels from the area's corner.
// An axis that is `bare` has short strokes in place of grid lines, and one that runs `downward` begins at the top.

const GAP = 6;
const TITLE_ROOM = 22;
const LEAST_DRAG = 8;
const MOST_ZOOM = 1e5;
const RULER = document.createElement("canvas").getContext("2d");

const widthOf = (text) => RULER.measureText(text).width;

// Cut in the middle, since names differ most at their ends.
function fitted(text, room) {
  const letters = [...text];
  let shown = text;
  for (let kept = Math.min(letters.length >> 1, 80); kept && widthOf(shown) > room; kept--) {
    shown = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  }
  return shown;
}

function label(text, attributes, room = Infinity) {
  const shown = fitted(text, room);
  return svgElement("text", attributes, shown, shown !== text && svgElement("title", {}, text));
}

// Every tick, or every second, and so on, until their labels do not touch.
function spaced(ticks, sizeOf, middleOf = (at) => at) {
  const apart = (one, next) => Math.abs(middleOf(...next) - middleOf(...one)) >= (sizeOf(one[1]) + sizeOf(next[1])) / 2;
  for (let step = 1; ; step++) {
    const kept = ticks.filter((_, place) => place % step === 0);
    if (kept.slice(1).every((next, place) => apart(kept[place], next))) return kept;
  }
}

// An axis, or the `range` of it that is in view, laid along so many pixels.
class Scale {
  constructor(axis, range, length, isReversed) {
    Object.assign(this, { axis, range, length });
    [this.start, this.end] = isReversed ? [range[1], range[0]] : range;
  }

  pixel(position) {
    return Math.round((10 * this.length * (position - this.start)) / (this.end - this.start)) / 10;
  }

  // Not finite if the value is missing, or has no place on the axis.
  of(value) {
    return value == null ? NaN : this.pixel(this.axis.position(value));
  }

  at(pixel) {
    return this.start + (pixel / this.length) * (this.end - this.start);
  }

  // The pixels from one whole position to the next.
  step() {
    return this.length / (this.range[1] - this.range[0]);
  }

  ticks() {
    return this.axis.ticks(...this.range).map(([position, text]) => [this.pixel(position), text]);
  }

  between(from, to) {
    const [low, high] = extent([this.at(from), this.at(to)]);
    return (high - low) * MOST_ZOOM > this.axis.range[1] - this.axis.range[0] ? [low, high] : this.range;
  }
}

class Frame {
  constructor(target, onPaper) {
    Object.assign(this, { target, onPaper, fontSize: onPaper ? 9 : 11.5 });
    this.tip = element("div", { class: "hover-text", hidden: "" });
    this.ring = element("div", { class: "hover-ring", hidden: "" });
    this.box = element("div", { class: "zoom-box", hidden: "" });
    if (onPaper) return;
    new ResizeObserver(() => target.clientWidth && target.clientWidth !== this.width && this.draw()).observe(target);
    target.addEventListener("pointerdown", (event) => this.press(event));
    target.addEventListener("pointermove", (event) => (this.pressed ? this.drag(event) : this.hover(event)));
    target.addEventListener("pointerup", (event) => this.release(event));
    target.addEventListener("pointercancel", () => this.rest());
    // A finger leaves as it lifts, and its text must stay to be read.
    target.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.rest());
    target.addEventListener("dblclick", () => this.show(this.figure));
  }

  show(figure) {
    this.figure = figure;
    this.height = figure.height ?? (this.onPaper ? 200 : 310);
    this.target.style.height = `${this.height}px`;
    this.draw([figure.x.range, figure.y.range]);
  }

  draw(ranges = [this.area.x.range, this.area.y.range]) {
    const { figure, fontSize, height } = this;
    const width = (this.width = this.target.clientWidth);
    RULER.font = `${fontSize}px ${getComputedStyle(this.target).fontFamily}`;
    const top = 10;
    const y = new Scale(figure.y, ranges[1], height - top - fontSize - 2 * GAP - TITLE_ROOM, !figure.y.downward);
    const yTicks = spaced(y.ticks(), () => fontSize);
    const labelRoom = Math.min(0.45 * width, Math.max(0, ...yTicks.map(([, text]) => Math.ceil(widthOf(text)))));
    const left = (figure.y.title ? TITLE_ROOM : 0) + labelRoom + GAP;
    const right = figure.key ? 5 * GAP + Math.max(...figure.key.labels.map(widthOf)) : 20;
    const x = new Scale(figure.x, ranges[0], Math.max(1, Math.floor(width - left - right)), false);
    const inside = (at, text) => clamp(at, Math.min(width, widthOf(text)) / 2 - left, width - left - widthOf(text) / 2);
    const xTicks = spaced(x.ticks(), (text) => widthOf(text) + 2 * GAP, inside);
    this.area = { x, y, left, top };

    const rules = ({ bare }, strokes) => svgElement("path", { class: bare ? "strokes" : "grid", d: strokes.join("") });
    const parts = [
      rules(figure.x, xTicks.map(([at]) => `M${at},${y.length}v${figure.x.bare ? GAP / 2 : -y.length}`)),
      rules(figure.y, yTicks.map(([at]) => `M0,${at}h${figure.y.bare ? -GAP / 2 : x.length}`)),
      ...xTicks.map(([at, text]) => label(text, { class: "x-tick", x: inside(at, text), y: y.length + GAP + fontSize / 2 }, width)),
      ...yTicks.map(([at, text]) => label(text, { class: "y-tick", x: -GAP, y: at }, labelRoom)),
      label(figure.x.title, { x: x.length / 2, y: height - top - fontSize }, x.length),
      label(figure.y.title, { transform: `translate(${fontSize / 2 + 1 - left},${y.length / 2}) rotate(-90)` }, height - top),
      // An inner svg cuts off what a zoom leaves outside.
      svgElement("svg", { class: "marks", width: x.length, height: y.length }, ...figure.marks(this.area)),
      figure.key && svgElement("g", { transform: `translate(${x.length + 2 * GAP})` }, ...figure.key.marks(this.area)),
    ];
    const whole = { viewBox: `${-left} ${-top} ${width} ${height}`, width, height, "font-size": fontSize };
    this.target.replaceChildren(svgElement("svg", whole, ...parts), this.box, this.ring, this.tip);
    this.rest();
  }

  pointOf({ clientX, clientY }) {
    const [corner, { x, y, left, top }] = [this.target.getBoundingClientRect(), this.area];
    const point = [clientX - corner.left - left, clientY - corner.top - top];
    const within = [clamp(point[0], 0, x.length), clamp(point[1], 0, y.length)];
    return { within, isInside: within.every((pixel, side) => pixel === point[side]) };
  }

  hover(event) {
    const { within, isInside } = this.pointOf(event);
    const found = isInside && this.figure.hover(this.area, ...within);
    this.tip.hidden = this.ring.hidden = !found;
    if (!found) return;
    const [headline, ...lines] = found.lines.filter(Boolean);
    this.tip.replaceChildren(element("b", {}, headline), ...lines.map((line) => element("div", {}, line)));
    const [x, y, { offsetWidth, offsetHeight }] = [found.x + this.area.left, found.y + this.area.top, this.tip];
    this.ring.style.translate = `${x}px ${y}px`;
    const [right, left] = [x + 2 * GAP, x - 2 * GAP - offsetWidth];
    // Beside the point if there is room on either side, and else above or below it.
    const beside = [right, left].find((at) => at >= 0 && at + offsetWidth <= this.width);
    const top = beside != null ? y - offsetHeight / 2 : y > this.height / 2 ? y - 2 * GAP - offsetHeight : y + 2 * GAP;
    this.tip.style.translate = `${beside ?? clamp(x - offsetWidth / 2, 0, this.width - offsetWidth)}px ${top}px`;
  }

  press(event) {
    this.hover(event);
    const { within, isInside } = this.pointOf(event);
    if (isInside && event.button === 0) this.pressed = within;
  }

  // For each side, the pixels that are to fill it. A drag along one side leaves the other whole; with Shift, it pans.
  dragged(event) {
    const { within } = this.pointOf(event);
    const moves = within.map((pixel, side) => pixel - this.pressed[side]);
    if (moves.every((move) => Math.abs(move) < LEAST_DRAG)) return null;
    return [this.area.x, this.area.y].map(({ length }, side) => {
      if (event.shiftKey) return [-moves[side], length - moves[side]];
      return Math.abs(moves[side]) < LEAST_DRAG ? [0, length] : extent([this.pressed[side], within[side]]);
    });
  }

  drag(event) {
    const sides = this.dragged(event);
    this.box.hidden = !sides || event.shiftKey;
    if (!sides) return;
    this.tip.hidden = this.ring.hidden = true;
    this.target.setPointerCapture(event.pointerId);
    const [[left, right], [top, bottom]] = sides;
    const place = { left: left + this.area.left, top: top + this.area.top, width: right - left, height: bottom - top };
    for (const [name, pixels] of Object.entries(place)) this.box.style[name] = `${pixels}px`;
  }

  release(event) {
    const sides = this.pressed && this.dragged(event);
    this.pressed = null;
    if (sides) this.draw([this.area.x.between(...sides[0]), this.area.y.between(...sides[1])]);
  }

  rest() {
    this.pressed = null;
    this.tip.hidden = this.ring.hidden = this.box.hidden = true;
  }
}
