// The tables of kernels, and the chosen one: its source with the heat of each line, its bounds and
// its occupancy.

const excess = (cost, ideal) => (ideal && cost >= 1.1 * ideal ? ` (${Number((cost / ideal).toPrecision(2))}x)` : "");

// Each reads the sums that html.c gives a line.
const HEAT_COLUMNS = [
  { title: "warp instr", value: (heat) => heat[0], say: (heat) => count(heat[0]) },
  { title: "lanes", value: (heat) => 32 * heat[0] - heat[1], say: (heat) => `${Math.round(heat[1] / heat[0] / 0.32)}%` },
  { title: "global sectors", value: (heat) => heat[2], say: (heat) => count(heat[2]) + excess(heat[2], heat[3]) },
  { title: "shared passes", value: (heat) => heat[4], say: (heat) => count(heat[4]) + excess(heat[4], heat[5]) },
];

// The lines that ran, with those between them where they are near.
function linesToShow(ran) {
  const numbers = new Set(ran);
  ran.sort((a, b) => a - b).forEach((line, i) => {
    for (let between = line; ran[i + 1] - line <= 12 && between < ran[i + 1]; between++) numbers.add(between);
  });
  return [...numbers].sort((a, b) => a - b);
}

function heatTable(kernel, file) {
  const heats = new Map(kernel.lines.filter((each) => each.file === file).map((each) => [each.line, each.heat]));
  const findings = report.findings.filter((each) => each.kernel === kernel.name && each.file === file);
  const columns = HEAT_COLUMNS.map((column) => ({ ...column, most: largest(kernel.lines.map((each) => column.value(each.heat))) }))
    .filter((column) => column.most > 0);
  const cell = (column, heat) => heat && column.value(heat) > 0
    ? html("td", { class: "hot", style: `--share:${column.value(heat) / column.most}` }, column.say(heat)) : html("td");
  const aside = (...children) => html("tr", { class: "aside" }, html("td", { colspan: columns.length + 1 }), html("td", { class: "text" }, children));
  const rows = linesToShow([...heats.keys()]).map((line, i, all) => [
    i > 0 && all[i - 1] !== line - 1 && aside("…"),
    html("tr", {}, columns.map((column) => cell(column, heats.get(line))),
      html("td", { class: "number" }, String(line)), html("td", { class: "text" }, sourceLine(file, line))),
    findings.filter((each) => each.line === line).map((each) =>
      aside(button([`↑ ${each.rule}: `, prose(each.message)], () => showFinding(each), { class: `link ${each.severity}` })))]);
  return html("figure", {}, scrolling(html("table", { class: "source" },
    html("tr", {}, columns.map((column) => html("th", {}, column.title)), html("th"), html("th", { class: "text" }, file)), rows)));
}

function boundsChart(kernel) {
  const bounds = Object.entries(kernel.bounds_ns ?? {}).sort((a, b) => b[1] - a[1]).slice(0, 5);
  return bounds.length > 0 && [html("h4", {}, "What bounds it"),
    soft("The predicted time if only this held it up."),
    html("div", { class: "bounds" }, bounds.map(([name, ns]) =>
      [html("span", {}, name), html("i", { style: `width:${(100 * ns) / bounds[0][1]}%` }), html("span", {}, duration(ns))]))];
}

function kernelDetail(kernel) {
  const files = [...new Set(kernel.lines.map((each) => each.file))].sort((a, b) => (b === kernel.file) - (a === kernel.file));
  return [html("h3", {}, kernel.name.slice(0, 300)),
    soft(`grid, block: ${kernel.shape}`, kernel.registers !== null && ` · ${counted(kernel.registers, "register")}`,
      files.length > 0 ? ` · the lines are ${kernel.counters_source ?? "counted"}, over its launches` : " · it has no counts by line"),
    files.map((file) => heatTable(kernel, file)), boundsChart(kernel), occupancyFigures(kernel)];
}

let chooseKernel;

function kernelsSection() {
  const tables = report.kernel_tables, box = searchBox("kernels", draw);
  const holder = card(), detail = html("div", { class: "card", id: "kernel", tabindex: -1 });
  const switches = tables.map((data) => button(data === tables[0] ? "time" : data.cells[0], () => ((shown = data), draw())));
  let shown = tables[0], chosen = -1;
  const mark = () => holder.querySelectorAll("tr[data-kernel]")
    .forEach((row) => row.setAttribute("aria-current", row.dataset.kernel === String(chosen)));
  function draw() {
    switches.forEach((node, i) => node.setAttribute("aria-pressed", tables[i] === shown));
    refill(holder, table(shown, shown.rows.filter((row) => matches(box, report.kernels[row.order].name)), (row, cells) => {
      cells[0] = button(cells[0].slice(0, 60), () => chooseKernel(row.order, true), { class: "link" });
      return { "data-kernel": row.order };
    }));
    mark();
  }
  chooseKernel = (index, goThere) => {
    rooflineDots.get(chosen)?.classList.remove("chosen");
    rooflineDots.get((chosen = index))?.classList.add("chosen");
    refill(detail, kernelDetail(report.kernels[index]));
    mark();
    if (!goThere) return;
    detail.focus({ preventScroll: true });
    detail.scrollIntoView({ block: "nearest" });
  };
  if (!shown) return null;
  draw();
  return { tools: [switches, box], body: [holder, detail] };
}
