// Puts the page together. A section is {tools, body}, or nothing when the report has none of it.

function timeCard() {
  const KINDS = { kernels: "kernel", copies: "copy", managed: "range", allocating: "allocation", launching: "wait", host: "call" };
  const time = report.time, kindOf = (row) => KINDS[row.cells[0].split(" ")[0]];
  return time.rows.length > 0 && card(
    html("b", {}, `Where the time goes: ${time.cells[1]} `), html("span", { class: "soft" }, time.cells[3]),
    html("div", { class: "stack" }, time.rows.map((row) =>
      html("span", { class: kindOf(row), style: `flex:${row.weight}`, title: row.cells.join(" ") }))),
    legend(time.rows.map((row) => [kindOf(row), `${row.cells[0]} `, html("b", {}, row.cells[1]),
      row.cells[3] && html("span", { class: "soft" }, ` (${row.cells[3]})`)])),
    report.time_caveats.map((text) => soft(text)));
}

function noticesCard(notices) {
  const list = html("div");
  const more = paged(list, notices, (notice) => html("p", { class: notice.severity },
    html("span", { class: "tag" }, `${notice.word}: `), prose(notice.message),
    notice.place && html("span", { class: "soft" }, ` · ${notice.place}`)), 8);
  return notices.length > 0 && card(list, more);
}

function addSection(title, section) {
  if (!section?.body) return;
  const id = title.toLowerCase().split(" ").at(-1);
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title));
  document.querySelector("main").append(html("section", { id },
    html("div", { class: "bar-and-title" }, html("h2", {}, title), html("div", { class: "tools" }, section.tools)),
    section.body));
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement;
  const use = (dark) => (root.dataset.theme = dark ? "dark" : "light");
  use(system.matches);
  system.addEventListener("change", () => use(system.matches));
  document.getElementById("theme").addEventListener("click", () => use(root.dataset.theme !== "dark"));
}

const isUrgent = (notice) => notice.severity === "error" || notice.word === "incomplete";
const remarks = [noticesCard(report.notices.filter((each) => !isUrgent(each))),
  report.other_tables.map((data) => card(table(data)))].flat().filter(Boolean);

followTheme();
document.title = `warpwise: ${report.command || "report"}`;
filled(document.querySelector("main"), {}, [
  html("h1", {}, report.verdict[0].toUpperCase() + report.verdict.slice(1)),
  soft(report.command && [html("code", {}, report.command), " · "], report.heading),
  noticesCard(report.notices.filter(isUrgent)), timeCard()]);
addSection("Findings", findingsSection());
addSection("Kernels", kernelsSection());
addSection("Roofline", rooflineSection());
addSection("Timeline", timelineSection());
addSection("About the run", { body: remarks.length > 0 && remarks });
if (report.kernels.length) chooseKernel(report.kernel_tables[0].rows[0].order, false);
