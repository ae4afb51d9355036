// One choice: its controls, its pictures, its two problems and its certificate.

function card(role, ...children) {
  return html("section", { class: `card ${role}` }, children);
}

// Set long formulas smaller, since nobody scrolls a card on a projector.
function shrinkToFit(content, box) {
  const SMALLEST = 9; // pixels
  const overflows = () => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight;
  for (let size = parseFloat(getComputedStyle(content).fontSize); size > SMALLEST && overflows(); ) {
    content.style.fontSize = `${--size}px`;
  }
}

class Panel {
  constructor(page, index) {
    Object.assign(this, { page, index });
    this.controls = choiceControls(page.menus, (fields) => {
      Object.assign(page.state.choices[index], fields);
      page.changed();
    });
    this.scene = new Chart("The samples and the fitted function");
    this.multipliers = new Chart("Each multiplier against its margin");
    this.timeline = new Chart("The course of the SMO, or of the path");
    this.legend = html("div", { class: "legend" });
    this.notice = html("p", { class: "notice", role: "status" });
    this.tip = html("div", { class: "tip", role: "tooltip", hidden: "" });
    this.titles = { multipliers: html("h2"), timeline: html("h2") };
    this.note = html("p", { class: "note" });
    this.sides = { primal: card("side primal-side"), dual: card("side dual-side") };
    this.certificate = card("certificate");
    this.element = html(
      "div",
      { class: "panel", role: "region", "aria-label": `Model ${"AB"[index]}` },
      this.controls,
      card("scene", this.scene.element, this.legend, this.notice, this.tip),
      card("timeline", this.titles.timeline, this.note, this.timeline.element),
      html("div", { class: "sides" }, this.sides.primal, this.sides.dual),
      card("multipliers", this.titles.multipliers, this.multipliers.element),
      this.certificate,
    );
    this.listen();
  }

  listen() {
    const { page, scene, multipliers, timeline } = this;
    let held = null; // the sample that is being dragged
    const on = (chart, name, listener) => chart.element.addEventListener(name, (e) => chart.area && listener(e));
    const place = (event) => scene.value(scene.within(event));
    on(scene, "contextmenu", (event) => {
      event.preventDefault();
      event.stopPropagation(); // a notebook has a menu of its own
    });
    on(scene, "pointerdown", (event) => {
      const sample = scene.nearest(event);
      const inside = String(scene.pixel(event)) === String(scene.within(event));
      if (event.button === 2 || page.tool === "remove") return page.remove(sample);
      if (event.button !== 0) return;
      held = sample ?? (inside ? page.add(place(event)) : null);
      scene.element.setPointerCapture(event.pointerId);
      page.point(held);
    });
    on(scene, "pointermove", (event) => {
      if (held === null) page.point(scene.nearest(event));
      else page.drag(held, place(event));
    });
    on(scene, "lostpointercapture", () => ((held = null), page.drop()));
    on(multipliers, "pointermove", (event) => page.point(multipliers.nearest(event)));
    for (const chart of [scene, multipliers]) on(chart, "pointerleave", () => page.point(null));
    for (const name of ["pointerdown", "pointermove"]) {
      on(timeline, name, (event) => {
        if (event.buttons !== 1) return;
        page.transport.stop();
        page.transport.go(+timeline.value(timeline.within(event))[0].toPrecision(3));
      });
    }
  }

  get frame() {
    return this.page.frames[this.index] ?? {};
  }

  drawScene() {
    drawScene(this.scene, this.page.stage, this.frame);
  }

  drawCharts() {
    this.drawScene();
    drawMultipliers(this.multipliers, this.page.stage, this.frame);
    drawTimeline(this.timeline, this.frame.timeline);
  }

  drawWords() {
    const { frame } = this;
    const { certificate, witness, problem, timeline } = frame;
    fill(this.legend, legend(frame));
    fill(this.notice, witness?.title ?? (problem && (certificate ? "Not certified" : sentence(problem))));
    this.drawSide("primal", "Primal");
    this.drawSide("dual", "Dual");
    this.drawCertificate();
    const aside = (words) => html("small", {}, words);
    fill(this.titles.multipliers, witness ? "The witness" : ["α against margin", aside([swatch("allowed", "M2,9h16"), "KKT"])]);
    const keys = Object.entries(timeline?.legend ?? {}).map(([role, words]) => [swatch(role, "M0,9h20"), words]);
    fill(this.titles.timeline, timeline && [timeline.title, aside(keys)]);
    fill(this.note, frame.note);
  }

  drawSide(side, title) {
    const { statements, certificate } = this.frame;
    const value = certificate && (certificate[side] === null ? "not feasible yet" : number(certificate[side], 7));
    const sections = statements?.[side];
    const element = this.sides[side];
    const key = JSON.stringify([sections, this.page.layout]);
    if (element.key !== key) {
      const derive = side === "dual" && sections && button("Derive", "How the dual follows from the primal", () => this.page.derive(this.index));
      fill(element, html("h2", {}, title, derive, html("output", { "aria-label": `${title} objective` })), sections && formulas(sections));
      if (sections) shrinkToFit(element.lastChild, element);
    }
    element.key = key;
    fill(element.querySelector("output"), value);
  }

  drawCertificate() {
    const { certificate, witness, problem } = this.frame;
    const title = (words, ok) => html("h2", {}, "Certificate", words && html("span", { class: `verdict ${ok ? "ok" : "bad"}` }, words));
    if (!certificate) {
      return fill(this.certificate, title((witness || problem) && "✗ none"), witness && html("p", {}, witness.text));
    }
    const { ok, conditions, gap, tol, facts, run } = certificate;
    const row = ([name, value, holds]) =>
      html("tr", { class: holds ? "ok" : "bad" }, html("td", {}, holds ? "✓" : "✗"), html("th", {}, name), html("td", {}, number(value, 2)));
    const figures = Object.entries({ "primal − dual": gap, ...facts }).map(([name, value]) => `${name} = ${number(value, 3)}`);
    const lines = [...figures, `tolerance ${number(tol, 1)}`, run];
    fill(
      this.certificate,
      title(ok ? "✓ optimal" : "✗ not optimal", ok),
      html("table", {}, conditions.map(row)),
      html("p", { class: "facts", title: problem }, problem ? sentence(problem) : lines.map((line) => html("span", {}, line))),
    );
  }

  // Mark a sample in each picture, and say what the answer makes of it.
  point(sample) {
    const { samples, witness } = this.frame;
    for (const chart of [this.scene, this.multipliers, this.timeline]) chart.point(sample);
    const spot = this.scene.spots[sample];
    this.tip.hidden = !spot || !(samples || witness);
    if (this.tip.hidden) return;
    const values = samples
      ? `α = ${number(samples.alpha[sample])}, ξ = ${number(samples.slack[sample])}`
      : `${witness.symbol} = ${number(witness.weights[sample])}`;
    fill(this.tip, html("b", {}, `Sample ${sample}: ${values}`), samples?.cases[sample]);
    this.tip.classList.toggle("low", spot[1] < this.scene.size[1] / 3);
  }
}
