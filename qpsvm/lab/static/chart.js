// Axes in an SVG element, and the marks that go on them.

const SCALES = {
  linear: { to: (x) => x, from: (t) => t },
  log: { to: Math.log, from: Math.exp },
  count: { to: Math.log1p, from: Math.expm1 }, // logarithmic, but with a place for 0
};
const FAR = 1e5; // pixels: SVG drops a path that strays much further

// A path around (x, y) in the shape of each class, so that colour is never the only sign.
const SHAPES = [
  (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
  (x, y, r) => `M${x},${y - 1.3 * r}l${1.2 * r},${2.1 * r}h${-2.4 * r}z`,
  (x, y, r) => `M${x},${y - 1.3 * r}l${1.3 * r},${1.3 * r}l${-1.3 * r},${1.3 * r}l${-1.3 * r},${-1.3 * r}z`,
];
const [circle, , diamond] = SHAPES;
const square = (x, y, r) => `M${x - r},${y - r}h${2 * r}v${2 * r}h${-2 * r}z`;

function ticks(low, high, room, scale) {
  if (scale !== "linear") {
    const found = low === 0 ? [0] : [];
    const first = low === 0 ? 0 : Math.ceil(Math.log10(low));
    const stride = Math.ceil((Math.log10(high) - first) / room) || 1;
    for (let power = first; 10 ** power <= high; power += stride) found.push(10 ** power);
    return found;
  }
  const rough = (high - low) / room;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, k) => (first + k) * step);
}

// The words for each tick and for the axis. Values that differ only in late digits, such as time
// stamps, are counted from the first, and the axis's name says so.
function axisWords(values, name) {
  const words = values.map((value) => number(value, 8));
  if (new Set(words).size === words.length) return [words, name];
  const [first] = values;
  const origin = `${first < 0 ? "+" : "−"} ${+Math.abs(first).toPrecision(15)}`;
  return [values.map((value) => number(value - first, 3)), `${name} ${origin}`];
}

class Chart {
  static LEFT = 46;
  static BELOW = 34;
  static EDGE = 6;

  constructor(label) {
    this.element = svg("svg", { class: "chart", role: "img", "aria-label": label });
    this.clear();
  }

  get size() {
    const { clientWidth, clientHeight } = this.element;
    return [clientWidth - Chart.LEFT - Chart.EDGE, clientHeight - Chart.BELOW - Chart.EDGE].map((n) => Math.max(n, 20));
  }

  clear() {
    fill(this.element);
    this.spots = []; // [x, y, sample], in pixels
    this.marks = []; // for each sample, a function that puts its mark at a pixel
    this.traces = []; // [sample, the path of its curve]
    this.area = null;
  }

  axes([left, right, bottom, top], [across, up], scale = "linear") {
    this.clear();
    const [width, height] = this.size;
    const { to, from } = SCALES[scale];
    const span = to(right) - to(left);
    const near = (pixel) => +Math.max(-FAR, Math.min(FAR, pixel)).toFixed(1);
    this.x = (x) => near((width * (to(x) - to(left))) / span);
    this.y = (y) => near((height * (top - y)) / (top - bottom));
    this.value = ([x, y]) => [from(to(left) + (span * x) / width), top - ((top - bottom) * y) / height];

    const text = (x, y, anchor, words, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);
    const xs = ticks(left, right, Math.max(width / 50, 4), scale);
    const ys = ticks(bottom, top, Math.max(height / 40, 3), "linear");
    const [xWords, xName] = axisWords(xs, across);
    const [yWords, yName] = axisWords(ys, up);
    const grid = [...xs.map((x) => `M${this.x(x)},0v${height}`), ...ys.map((y) => `M0,${this.y(y)}h${width}`)];
    this.area = svg("svg", { width, height }, svg("path", { class: "grid", d: grid.join("") }));
    this.pointed = svg("path", { class: "pointed" });
    const parts = [
      svg("rect", { class: "frame", width, height }),
      xs.map((x, k) => text(this.x(x), height + 14, "middle", xWords[k])),
      ys.map((y, k) => text(-4, this.y(y) + 4, "end", yWords[k])),
      text(width / 2, height + 29, "middle", xName, { class: "name" }),
      text(-height / 2, 12 - Chart.LEFT, "middle", yName, { class: "name", transform: "rotate(-90)" }),
    ];
    const transform = `translate(${Chart.LEFT},${Chart.EDGE})`;
    fill(this.element, svg("g", { transform }, parts, this.area, this.pointed));
  }

  // A point with a missing coordinate breaks the line.
  trace(points) {
    const whole = (point) => point && !point.includes(null);
    const step = (p, k) => (whole(p) ? `${whole(points[k - 1]) ? "L" : "M"}${this.x(p[0])},${this.y(p[1])}` : "");
    return points.map(step).join("");
  }

  path(role, d, more = {}) {
    return this.area.appendChild(svg("path", { class: role, d, ...more }));
  }

  lines(lines) {
    const byRole = {};
    for (const [role, points] of lines) byRole[role] = (byRole[role] ?? "") + this.trace(points);
    for (const [role, d] of Object.entries(byRole)) this.path(role, d);
  }

  // Lines that each belong to a sample, and so can be pointed at.
  curves(role, curves) {
    this.traces = curves.map(([sample, points]) => [sample, this.trace(points)]);
    this.path(role, this.traces.map(([, d]) => d).join(""));
  }

  regions(role, fills, colours) {
    for (const [k, rings] of fills) {
      const d = rings.map((ring) => `${this.trace(ring)}z`).join("");
      this.path(role, d, { fill: colours[k], color: colours[k] });
    }
  }

  sample(x, y, index, shape, colour, radius) {
    const spot = [this.x(x), this.y(y)];
    const element = this.path("sample", SHAPES[shape](...spot, radius), { fill: colour, "data-sample": index });
    this.spots.push([...spot, index]);
    this.marks[index] = (x, y) => element.setAttribute("d", SHAPES[shape](x, y, radius));
  }

  // Move one sample at once, ahead of the answer. It is for a chart with one mark for each.
  move(sample, [x, y]) {
    this.spots[sample] = [this.x(x), this.y(y), sample];
    this.marks[sample](this.x(x), this.y(y));
  }

  // Draw `outline(x, y, sample)` at every sample.
  around(role, outline) {
    this.path(role, this.spots.map((spot) => outline(...spot) || "").join(""));
  }

  point(sample) {
    const rings = this.spots.filter((spot) => spot[2] === sample).map(([x, y]) => circle(x, y, 14));
    const curves = this.traces.filter(([own]) => own === sample).map(([, d]) => d);
    if (this.area) this.pointed.setAttribute("d", [...rings, ...curves].join(""));
  }

  pixel(event) {
    const box = this.element.getBoundingClientRect();
    return [event.clientX - box.left - Chart.LEFT, event.clientY - box.top - Chart.EDGE];
  }

  // The event's pixel, moved into the frame if it is outside.
  within(event) {
    const size = this.size;
    return this.pixel(event).map((pixel, k) => Math.max(0, Math.min(size[k], pixel)));
  }

  nearest(event, reach = 11) {
    const [x, y] = this.pixel(event);
    let found = null;
    for (const spot of this.spots) {
      const distance = Math.hypot(spot[0] - x, spot[1] - y);
      if (distance <= reach) [reach, found] = [distance, spot[2]];
    }
    return found;
  }
}
