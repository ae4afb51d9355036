// The page's end of the talk with Python.

class Link {
  constructor(model, onclose) {
    this.model = model;
    this.name = Math.random().toString(36).slice(2); // several views may share one model
    this.count = 0;
    this.waiting = new Map();
    this.receive = ({ id, text }) => {
      const resolve = this.waiting.get(id);
      this.waiting.delete(id);
      resolve?.(JSON.parse(text));
    };
    model.on("msg:custom", this.receive);
    model.on("comm:close", onclose);
  }

  get busy() {
    return this.waiting.size > 0;
  }

  ask(ask, fields = {}) {
    const id = `${this.name}-${this.count++}`;
    return new Promise((resolve) => {
      this.waiting.set(id, resolve);
      this.model.send({ id, text: JSON.stringify({ ask, ...fields }) });
    });
  }

  close() {
    this.model.off("msg:custom", this.receive);
  }
}
