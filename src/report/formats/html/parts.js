// The data, and what every section is built with. Children that are strings become text nodes.

const report = JSON.parse(document.getElementById("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (node, ...children) => (node.replaceChildren(), filled(node, {}, children));
const button = (text, click, attributes = {}) =>
  html("button", { type: "button", click, ...attributes }, text);
const soft = (...children) => html("p", { class: "soft" }, ...children);
const card = (...children) => html("div", { class: "card" }, ...children);
const scrolling = (child) => html("div", { class: "scroll" }, child);
const drawing = (width, height, label, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, ...children);
const label = (x, y, text, anchor = "start", kind = null) =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, String(text));
const rule = (x1, y1, x2, y2, kind = "grid") => svg("line", { x1, y1, x2, y2, class: kind });
const hint = (text) => svg("title", {}, text);

// What stands between backquotes is code.
const prose = (text) => (text ?? "").split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

const count = (number) => Math.round(number).toLocaleString("en-US");
const counted = (number, one, many = one + "s") => `${count(number)} ${number === 1 ? one : many}`;
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

function scaled(value, units, step, digits = 3) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toPrecision(digits))} ${units[unit]}`;
}

const duration = (ns, digits) => scaled(ns, ["ns", "us", "ms", "s"], 1000, digits);
const size = (bytes) => scaled(bytes, ["B", "KiB", "MiB"], 1024, 4);

const legend = (items) =>
  html("div", { class: "legend" },
    items.map(([kind, ...text]) => html("span", { class: kind }, html("i"), text)));

// Puts the first items into `parent`, and the next ones whenever its button is pressed.
function paged(parent, items, make, first) {
  let shown = 0;
  const more = button("", () => {
    const last = parent.lastChild;
    show(100);
    if (more.hidden) last.nextSibling.querySelector("summary, button")?.focus();
  });
  function show(number) {
    parent.append(...items.slice(shown, shown + number).map((item, i) => make(item, shown + i)));
    shown += number;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
  }
  show(first);
  return more;
}

// `decorate(row, cells)` may replace cells, and returns the row's attributes.
function table(data, rows = data.rows, decorate = () => ({})) {
  const cell = (tag) => (text, i) =>
    html(tag, { class: (data.text_columns >> i) & 1 ? "text" : null }, text);
  const body = html("tbody");
  const more = paged(body, rows, (row) => {
    const cells = [...row.cells];
    return html("tr", decorate(row, cells), cells.map(cell("td")));
  }, 10);
  const head = html("thead", {}, html("tr", {}, data.cells.map(cell("th"))));
  return [scrolling(html("table", { class: "figures" }, head, body)), more,
    data.footnote && soft(data.footnote)];
}

const searchBox = (what, input) =>
  html("input", { type: "search", placeholder: `Filter ${what}`, "aria-label": `Filter ${what}`, input });
const matches = (box, ...texts) => texts.join(" ").toLowerCase().includes(box.value.toLowerCase());

const sourceLines = new Map();
for (const stretch of report.sources)
  stretch.lines.forEach((text, i) => sourceLines.set(`${stretch.first_line + i} ${stretch.file}`, text));
const sourceLine = (file, line) => sourceLines.get(`${line} ${file}`);
