// The labelled controls. Each has a `show` that brings it in line with the state.

function menu(label, onchoose) {
  const select = html("select", { "aria-label": label, onchange: () => onchoose(select.value) });
  const element = html("label", { class: "menu" }, html("span", {}, label), select);
  let listed = "";
  element.show = (options, value, enabled = true) => {
    if (listed !== String(options)) fill(select, options.map(([value, text]) => html("option", { value }, text)));
    listed = String(options);
    Object.assign(select, { value, disabled: !enabled });
  };
  return element;
}

// Buttons of which one is pressed.
function switcher(label, onchoose) {
  const element = html("div", { class: "switcher", role: "group", "aria-label": label });
  let listed = "";
  element.show = (options, chosen) => {
    const key = String(options.map(([value, text]) => [value, text]));
    const make = ([value, text, icon]) => button([icon, text], null, () => onchoose(value));
    if (listed !== key) fill(element, options.map(make));
    listed = key;
    options.forEach(([value], k) => element.children[k].setAttribute("aria-pressed", value === chosen));
  };
  return element;
}

function checkbox(label, onchoose) {
  const box = html("input", { type: "checkbox", onchange: () => onchoose(box.checked) });
  const element = html("label", { class: "check" }, box, label);
  element.show = (checked) => (box.checked = checked);
  return element;
}

function slider({ label, meaning, low, high, step }, onchoose) {
  const [to, from] = step ? [Number, Number] : [Math.log10, (t) => +(10 ** t).toPrecision(3)];
  const limits = { min: to(low), max: to(high), step: step || 0.01 };
  const range = html("input", { type: "range", "aria-label": `${label} slider`, ...limits });
  const box = html("input", { type: "number", step: "any", "aria-label": label });
  let shown = null;
  range.oninput = () => onchoose(from(range.value));
  box.onchange = () => (box.value === "" ? (box.value = shown) : onchoose(box.valueAsNumber));
  const element = html("div", { class: "slider", title: meaning }, html("label", {}, label, box), range);
  element.show = (value) => {
    if (value !== shown) [box.value, range.value] = [value.toPrecision(6).includes("e") ? value.toExponential() : +value.toPrecision(6), to(value)];
    shown = value;
  };
  return element;
}

// The controls of one choice. `change` takes the fields that the user set.
function choiceControls(menus, change) {
  const setter = (name) => (value) => change({ [name]: value });
  const [formulation, kernel, backend, side] = ["Formulation", "Kernel", "Backend", "Side"].map((label) =>
    menu(label, setter(label.toLowerCase())),
  );
  const bias = checkbox("bias b", setter("bias"));
  const sliders = Object.entries(menus.sliders).map(([name, look]) => [name, slider(look, setter(name))]);
  const ofKernels = Object.values(menus.kernels).flatMap(({ parameters }) => parameters);
  const those = (inKernel) => sliders.filter(([name]) => ofKernels.includes(name) === inKernel).map(([, s]) => s);
  const element = html(
    "div",
    { class: "choice" },
    html("div", {}, formulation, those(false), bias),
    html("div", {}, kernel, those(true), html("span", { class: "spacer" }), backend, side),
  );
  element.show = (choice, shape, mode) => {
    const labelled = (entries) => entries.map(([name, { label }]) => [name, label]);
    const plain = (names) => names.map((name) => [name, name]);
    const suited = Object.entries(menus.formulations).filter(([, { shapes }]) => shapes.includes(shape));
    const chosen = menus.formulations[choice.formulation];
    formulation.show(labelled(suited), choice.formulation);
    kernel.show(labelled(Object.entries(menus.kernels)), choice.kernel);
    backend.show(plain(menus.backends), choice.backend, mode === "optimum");
    side.show(plain(["dual", "primal"]), choice.side, mode === "optimum");
    bias.show(choice.bias);
    bias.hidden = !chosen.bias;
    const used = [...chosen.parameters, ...menus.kernels[choice.kernel].parameters];
    for (const [name, control] of sliders) {
      control.hidden = !used.includes(name);
      control.show(choice[name]);
    }
  };
  return element;
}

// Steps through the SMO's rounds, or through the path's breakpoints.
class Transport {
  static BEAT = 350; // milliseconds between two steps of play
  static HASTE = 12; // play takes single steps at first, and then 1/HASTE of those so far

  constructor(page) {
    this.page = page;
    this.timer = null;
    const stopping = (act) => () => (this.stop(), act());
    this.play = button("Play", null, () => (this.timer ? this.stop() : this.start()));
    this.range = html("input", { type: "range", min: 0, max: 1, step: "any", "aria-label": "Position" });
    this.range.oninput = stopping(() => this.seek(this.range.valueAsNumber));
    this.words = html("output");
    this.element = html(
      "div",
      { class: "transport" },
      button("Start", null, stopping(() => this.seek(0))),
      button("Back", null, stopping(() => this.move(-1))),
      this.play,
      button("Step", null, stopping(() => this.move(1))),
      button("End", null, stopping(() => this.seek(1))),
      this.range,
      this.words,
    );
  }

  // The position runs from `low` to `high` on a `scale`, and `stops` are the places to step to.
  get track() {
    const { state, menus, frames } = this.page;
    const timelines = frames.map((frame) => frame.timeline ?? {});
    if (state.mode === "smo") {
      const high = Math.max(0, ...timelines.map(({ rounds }) => rounds ?? 0));
      return { low: 0, high, at: Math.min(state.step, high), ...SCALES.count };
    }
    const { low, high } = menus.sliders.C;
    const stops = [low, high, ...timelines.flatMap(({ breakpoints }) => breakpoints ?? [])];
    const { C } = state.choices[Math.max(0, timelines.findIndex(({ breakpoints }) => breakpoints))];
    return { low, high, at: C, stops: stops.sort((a, b) => a - b), ...SCALES.log };
  }

  get share() {
    const { low, high, at, to } = this.track;
    return (to(at) - to(low)) / (to(high) - to(low)) || 0;
  }

  go(value) {
    const { low, high, stops } = this.track;
    const { state } = this.page;
    value = Math.max(low, Math.min(high, value));
    if (stops) for (const choice of state.choices) choice.C = value;
    else state.step = Math.round(value);
    this.page.changed();
  }

  seek(share) {
    const { low, high, stops, to, from } = this.track;
    const value = from(to(low) + share * (to(high) - to(low)));
    this.go(stops ? +value.toPrecision(3) : value);
  }

  move(direction) {
    const { at, stops } = this.track;
    if (!stops) return this.go(at + direction);
    this.go((direction > 0 ? stops.find((c) => c > at) : stops.findLast((c) => c < at)) ?? at);
  }

  start() {
    if (this.share >= 1) this.seek(0);
    const smooth = Boolean(this.track.stops);
    this.timer = setInterval(() => {
      if (this.page.link.busy) return;
      const { at } = this.track;
      if (this.share >= 1) this.stop();
      else if (smooth) this.seek(this.share + 0.01);
      else this.go(at + Math.ceil((at + 1) / Transport.HASTE));
    }, smooth ? Transport.BEAT / 4 : Transport.BEAT);
    this.play.textContent = "Pause";
  }

  stop() {
    clearInterval(this.timer);
    this.timer = null;
    this.play.textContent = "Play";
  }

  show() {
    const { at, high, stops } = this.track;
    this.element.hidden = this.page.state.mode === "optimum";
    const { dragging } = this.page.state; // then the length of the run is not known
    if (!dragging) this.range.value = this.share;
    this.words.textContent = stops ? `C = ${number(at)}` : `round ${at}${dragging ? "" : ` of ${high}`}`;
  }
}
