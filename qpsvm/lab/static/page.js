// The page: it holds the state, sends it whole after each change, and draws the reply.

const MODES = [["optimum", "Optimum"], ["smo", "SMO steps"], ["path", "Path in C"]];
const HINT = "Click to add a point, drag to move it, right-click to remove it, hover for its α and ξ.";
const COMPILING = "The first use on a machine compiles the solvers, which takes about half a minute.";
const STOPPED = "The lab has stopped. Start it again, and open the page afresh.";
const PATIENCE = 300; // milliseconds before an outdated picture fades
const SQUARISH = 3; // within this ratio of the two ranges, both axes get one scale

class Page {
  constructor(model, parent) {
    this.banner = html("p", { class: "banner", role: "status" }, "Starting…");
    this.element = html("div", { class: "qpsvm-lab" }, this.banner);
    parent.append(this.element);
    this.link = new Link(model, () => this.wait(STOPPED));
    this.resizing = new ResizeObserver(([{ contentRect }]) => {
      this.width = contentRect.width;
      this.changed();
    });
    this.frames = [];
    this.pointed = null;
    this.tool = 0;
    this.comparing = false;
    this.edition = 0; // counts the changes after which an older frame would not fit the samples
    this.solving = true; // until the solvers are loaded
  }

  async start() {
    this.menus = await this.link.ask("menus");
    this.presets = new Map(Object.entries(this.menus.presets));
    this.build();
    this.load([...this.presets.keys()][0]);
    this.wait(`Loading the solvers… ${COMPILING}`);
    await this.link.ask("warm-up");
    this.solving = false;
    this.resizing.observe(this.element);
  }

  build() {
    const then = (act) => (value) => (act(value), this.changed());
    const file = html("input", { type: "file", hidden: "", "aria-label": "File", onchange: () => this.open(file) });
    this.preset = menu("Points", (name) => this.load(name));
    this.tools = switcher("What a click does", (tool) => ((this.tool = tool), this.showControls()));
    this.modes = switcher("Show", then((mode) => (this.transport.stop(), Object.assign(this.state, { mode, step: 0 }))));
    this.compare = checkbox("Compare two", then((checked) => (this.comparing = checked)));
    this.transport = new Transport(this);
    this.panels = [new Panel(this, 0), new Panel(this, 1)];
    this.hint = html("p", { class: "hint", role: "status" });
    this.dialog = html("dialog");
    const header = html(
      "header",
      {},
      html("h1", {}, "qpsvm ", html("span", {}, "lab")),
      this.preset,
      button("Open…", "A text file with the columns x, y or x₁, x₂, class", () => file.click()),
      file,
      html("span", { class: "caption" }, "Click"),
      this.tools,
      button("Clear", "Remove every point", () => this.edit((rows) => rows.splice(0))),
      html("span", { class: "spacer" }),
      this.modes,
      this.compare,
      button("Figure", "Save the figure as a PNG", () => this.saveFigure()),
      button("Python", "The script that reproduces this state", () => this.showPython()),
    );
    const main = html("main", {}, this.panels.map((panel) => panel.element));
    fill(this.element, header, main, html("footer", {}, this.transport.element, this.hint), this.banner, this.dialog);
  }

  load(name) {
    this.transport.stop();
    this.state = { ...structuredClone(this.presets.get(name)), mode: this.state?.mode ?? "optimum" };
    this.preset.show([...this.presets.keys()].map((each) => [each, each]), name);
    this.tool = 0;
    this.frames = [];
    this.edit(() => {});
  }

  // The preset's window, widened to the shape of the picture.
  get window() {
    const [left, right, bottom, top] = this.state.window;
    const [across, up] = [right - left, top - bottom];
    if (this.state.points.shape !== "plane" || Math.max(across / up, up / across) > SQUARISH) return this.state.window;
    const [width, height] = this.panels[0].scene.size;
    const unit = Math.max(across / width, up / height);
    const [x, y] = [(unit * width - across) / 2, (unit * height - up) / 2];
    return [left - x, right + x, bottom - y, top + y];
  }

  get stage() {
    return { points: this.state.points, window: this.window, colours: this.menus.colours };
  }

  get shown() {
    return this.panels.slice(0, this.comparing ? 2 : 1);
  }

  // Changes whenever the cards get another width.
  get layout() {
    return [this.comparing, this.width];
  }

  get request() {
    const choices = this.state.choices.slice(0, this.shown.length);
    return { state: { ...this.state, choices, window: this.window } };
  }

  // A row for a place in the picture, with no more digits than a pixel can tell.
  row([x, y], label) {
    const [left, right, bottom, top] = this.state.window;
    const rounded = (value, range) => +value.toFixed(Math.max(0, Math.min(100, Math.ceil(3 - Math.log10(range)))));
    return [rounded(x, right - left), this.state.points.shape === "line" ? 0 : rounded(y, top - bottom), label];
  }

  add(place) {
    const count = this.state.points.rows.length;
    if (count >= this.menus.limits.points) return this.complain(`the lab takes up to ${count} points`), null;
    this.edit((rows) => rows.push(this.row(place, this.tool)));
    return count;
  }

  remove(sample) {
    if (sample !== null) this.edit((rows) => rows.splice(sample, 1));
  }

  drag(sample, place) {
    const { rows } = this.state.points;
    if (this.state.mode === "smo") this.transport.stop(), (this.state.dragging = true);
    rows[sample] = this.row(place, rows[sample][2]);
    for (const panel of this.shown) panel.scene.move(sample, rows[sample]);
    this.point(sample);
    this.refresh();
  }

  // The rounds that a drag left out are now worth their time.
  drop() {
    if (!this.state.dragging) return;
    this.state.dragging = false;
    this.refresh();
  }

  // Change which samples there are. What was known of each no longer applies.
  edit(change) {
    change(this.state.points.rows);
    this.edition++;
    this.pointed = null;
    this.frames = this.frames.map(({ statements, scene }) => ({ statements, scene }));
    this.showControls();
    for (const panel of this.shown) panel.drawScene(), panel.multipliers.clear();
    this.refresh();
  }

  point(sample) {
    this.pointed = sample;
    for (const panel of this.shown) panel.point(sample);
  }

  changed() {
    this.showControls();
    this.refresh();
  }

  showControls() {
    const { points, choices, mode } = this.state;
    const icon = (k) => swatch("sample", SHAPES[k](10, 9, 5.5), { fill: this.menus.colours[k] });
    const names = points.shape === "curve" ? ["Add"] : points.classes;
    this.tools.show([...names.map((name, k) => [k, name, icon(k)]), ["remove", "Remove"]], this.tool);
    this.modes.show(MODES, mode);
    Object.assign(this.element.dataset, { mode, panels: this.shown.length, tool: this.tool });
    this.panels[1].element.hidden = !this.comparing;
    this.panels.forEach((panel, k) => panel.controls.show(choices[k], points.shape, mode));
    this.transport.show();
    this.hint.textContent = HINT;
    this.hint.classList.remove("bad");
  }

  // One request is under way at a time. Changes made meanwhile are sent together when it returns,
  // so a drag never queues, and its last position is always answered.
  async refresh() {
    this.outdated = true;
    this.element.setAttribute("aria-busy", true);
    if (this.solving) return;
    this.solving = true;
    while (this.outdated) {
      this.outdated = false;
      const [edition, window] = [this.edition, String(this.window)];
      const timers = [
        setTimeout(() => this.wait("Solving…"), PATIENCE),
        setTimeout(() => this.wait("Still solving… A solver that is new to this machine is compiled first."), 20 * PATIENCE),
      ];
      const reply = await this.link.ask("frame", this.request);
      timers.forEach(clearTimeout);
      if (edition !== this.edition) continue;
      this.frames = reply.panels ?? this.shown.map(() => ({ problem: reply.error }));
      this.draw();
      this.outdated ||= window !== String(this.window); // the new words may have resized the picture
    }
    this.solving = false;
    this.element.setAttribute("aria-busy", false);
  }

  draw() {
    this.wait("");
    // The words take their room first, and the charts get what is left.
    for (const panel of this.shown) panel.drawWords();
    for (const panel of this.shown) panel.drawCharts();
    this.point(this.pointed);
    this.transport.show();
    this.element.dispatchEvent(new Event("drawn", { bubbles: true }));
  }

  // Fade the answers, which are not those of the state, and say why.
  wait(words) {
    if (this.banner.textContent === STOPPED) return;
    this.banner.textContent = words;
    this.element.classList.toggle("waiting", words !== "");
  }

  complain(words) {
    this.hint.textContent = words;
    this.hint.classList.add("bad");
  }

  async open(input) {
    const [file] = input.files;
    if (!file) return;
    const { bytes } = this.menus.limits;
    const content = new Uint8Array(await file.slice(0, bytes + 1).arrayBuffer()); // enough to be refused
    input.value = "";
    const reply = await this.link.ask("file", { content: btoa(Array.from(content, (b) => String.fromCharCode(b)).join("")) });
    if (reply.error) return this.complain(`${file.name}: ${reply.error}`);
    this.presets.set(file.name, reply.state);
    this.load(file.name);
  }

  async fetch(what, request = this.request) {
    const reply = await this.link.ask(what, request);
    if (reply.error) this.complain(sentence(reply.error));
    return reply;
  }

  async saveFigure() {
    const { png } = await this.fetch("figure");
    if (png) download("lab.png", `data:image/png;base64,${png}`);
  }

  async showPython() {
    const { python } = await this.fetch("python");
    if (!python) return;
    const copy = button("Copy", null, () => navigator.clipboard.writeText(python));
    const save = button("Save", null, () => download("lab.py", `data:text/x-python,${encodeURIComponent(python)}`));
    this.present("The Python that reproduces this state", [copy, save], html("pre", { tabindex: 0 }, python));
  }

  async derive(index) {
    const state = { ...this.request.state, choices: [this.state.choices[index]], mode: "optimum" };
    const { steps } = await this.fetch("derivation", { state });
    const item = ([words, sections]) => html("li", {}, words, formulas(sections));
    if (steps) this.present("From the primal to the dual", [], html("ol", { tabindex: 0 }, steps.map(item)));
  }

  present(title, buttons, content) {
    const close = button("Close", null, () => this.dialog.close());
    fill(this.dialog, html("h2", {}, title, html("span", { class: "spacer" }), buttons, close), content);
    this.dialog.showModal();
  }

  close() {
    this.transport?.stop();
    this.resizing.disconnect();
    this.link.close();
  }
}

export default {
  render({ model, el }) {
    const page = new Page(model, el);
    page.start();
    return () => page.close();
  },
};
