// Making elements and writing numbers. A string always becomes text, never markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  if (children.length) fill(element, children);
  return element;
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, title, onclick) {
  return html("button", { type: "button", title, onclick }, text);
}

// The one place that parses markup: the library's own formulas, in which no user's text occurs.
function formulas(sections) {
  const parsed = (piece) => new DOMParser().parseFromString(piece, "text/xml").documentElement;
  const formula = (pieces) => html("span", { class: "formula" }, pieces.map(parsed));
  const row = ([label, list]) => [html("dt", {}, label), html("dd", {}, list.map(formula))];
  return html("dl", { class: "formulas" }, sections.map(row));
}

// JSON has no infinity, so null stands for it.
function number(value, digits = 4) {
  if (value === null) return "∞";
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-3 && size < 1e6);
  const text = plain ? String(+value.toPrecision(digits)) : value.toExponential(Math.min(digits, 4) - 1);
  return text.replace(/\.0+e/, "e").replaceAll("-", "−");
}

function sentence(text) {
  return text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}

function download(name, href) {
  html("a", { href, download: name }).click();
}
