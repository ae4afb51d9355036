// The three pictures of a panel, drawn from the shapes and numbers that Python sent.

// The radius of a sample's mark, which shrinks in a crowd.
function markSize(count, largest) {
  return Math.max(2.2, largest * Math.min(1, (60 / count) ** 0.3));
}

function supportVectors(chart, roles, radius) {
  chart.around("free", (x, y, i) => roles[i] === "free" && circle(x, y, 1.4 * radius + 2.5));
  chart.around("bounded", (x, y, i) => roles[i] === "bounded" && square(x, y, 1.25 * radius + 2));
}

function drawScene(chart, { points, window, colours }, { scene, samples, witness, timeline }) {
  const heights = points.shape === "line" ? (scene?.heights ?? [-1, 1]) : window.slice(2);
  const radius = markSize(points.rows.length, chart.size[0] > 450 ? 5.5 : 4.2);
  chart.axes([window[0], window[1], ...heights], points.axes);
  if (scene) {
    chart.regions("region", scene.fills, colours);
    chart.lines(scene.lines);
  }
  if (witness) chart.regions("hull", witness.hulls, colours);
  points.rows.forEach(([x, y, label], i) => chart.sample(x, y, i, label, colours[label], radius));
  if (samples) supportVectors(chart, samples.roles, radius);
  if (timeline?.moved) chart.around("moved", (x, y, i) => timeline.moved.includes(i) && circle(x, y, 16));
  if (witness) drawWeights(chart, witness, points.rows);
}

function drawWeights(chart, { weights, meeting }, rows) {
  const largest = Math.max(...weights.map(Math.abs));
  const ring = (x, y, i) => circle(x, y, 6 + 13 * Math.abs(weights[i] / largest));
  chart.around("positive", (x, y, i) => weights[i] > 0 && ring(x, y, i));
  chart.around("negative", (x, y, i) => weights[i] < 0 && ring(x, y, i));
  if (!meeting) return;
  chart.lines(rows.filter((_, i) => weights[i] > 0).map((row) => ["tie", [row, meeting]]));
  chart.path("meeting", diamond(chart.x(meeting[0]), chart.y(meeting[1]), 7));
}

function drawMultipliers(chart, { points, colours }, { multipliers, samples, witness }) {
  const radius = markSize(points.rows.length, 3.6);
  const dot = ([x, y, i]) => chart.sample(x, y, i, points.rows[i][2], colours[points.rows[i][2]], radius);
  if (multipliers) {
    chart.axes(multipliers.window, multipliers.labels);
    chart.lines([["allowed", multipliers.curve]]);
    multipliers.dots.forEach(dot);
    if (multipliers.dots.length === points.rows.length) supportVectors(chart, samples.roles, radius);
  } else if (witness) {
    const { weights, symbol } = witness;
    const [low, high] = [Math.min(0, ...weights), Math.max(0, ...weights)];
    const room = 0.08 * (high - low);
    chart.axes([-1, weights.length, low - room, high + room], ["sample", symbol]);
    chart.lines(weights.map((weight, i) => ["stem", [[i, 0], [i, weight]]]));
    weights.forEach((weight, i) => dot([i, weight, i]));
  } else {
    chart.clear();
  }
}

function drawTimeline(chart, timeline) {
  if (!timeline) return chart.clear();
  chart.axes(timeline.window, timeline.labels, timeline.breakpoints ? "log" : "count");
  const height = chart.size[1];
  chart.lines(timeline.lines);
  chart.curves("alpha", (timeline.shares ?? []).map(([i, shares]) => [i, shares.map((y, k) => [timeline.values[k], y])]));
  const marks = (timeline.breakpoints ?? []).map((value) => `M${chart.x(value)},${height}v-5`);
  chart.path("breakpoint", marks.join(""));
  if (!timeline.breakpoints) chart.path("future", `M${chart.x(timeline.at)},0H${FAR}v${height}H${chart.x(timeline.at)}z`);
  chart.path("cursor", `M${chart.x(timeline.at)},0v${height}`);
}

function swatch(role, d, more = {}) {
  return svg("svg", { class: "swatch", viewBox: "0 0 20 18", "aria-hidden": true }, svg("path", { class: role, d, ...more }));
}

function legend({ scene, samples, witness, timeline }) {
  const entries = Object.entries(scene?.legend ?? {}).map(([role, words]) => [role, "M0,9h20", words]);
  const outlines = { free: circle(10, 9, 7), bounded: square(10, 9, 6) };
  for (const [role, d] of Object.entries(outlines)) {
    const count = samples?.roles.filter((each) => each === role).length;
    if (count) entries.push([role, d, `${count} ${role} SV`]);
  }
  if (timeline?.moved?.length) entries.push(["moved", outlines.free, "just moved"]);
  if (witness) entries.push(["positive", outlines.free, `${witness.symbol} > 0`]);
  if (witness?.weights.some((w) => w < 0)) entries.push(["negative", outlines.free, `${witness.symbol} < 0`]);
  if (witness?.meeting) entries.push(["meeting", diamond(10, 9, 6), "in both convex hulls"]);
  return entries.map(([role, d, words]) => html("span", {}, swatch(role, d), words));
}
