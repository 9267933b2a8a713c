// The ranked findings. A finding's body is built when it is first opened.

function quoted(finding) {
  const row = (line, ...text) =>
    html("tr", {}, html("td", { class: "number" }, String(line)), html("td", { class: "text" }, text));
  const near = (line) => sourceLine(finding.file, line)?.trim() && row(line, sourceLine(finding.file, line));
  const remark = finding.label && html("span", { class: "tag" }, prose(finding.label));
  if (finding.marked === null) return html("p", {}, remark);
  return scrolling(html("table", { class: "source" },
    near(finding.line - 1),
    row(finding.line, finding.before, html("mark", {}, finding.marked), finding.after),
    remark && row("", " ".repeat(Math.min([...finding.before].length, 60)), remark),
    near(finding.line + 1)));
}

function aboutRule(name) {
  const about = Object.hasOwn(report.rules, name) && report.rules[name];
  const sample = (title, code) => code && html("div", {}, soft(title), html("pre", {}, code));
  return about && html("details", {}, html("summary", {}, `About ${name}`),
    html("p", {}, prose(about.why)), html("p", {}, prose(about.fix)),
    html("div", { class: "columns" }, sample("Before", about.before), sample("After", about.after)));
}

function findingBody(finding) {
  const kernel = report.kernels.findIndex((each) => each.name === finding.kernel);
  const last = finding.details.length - 1;
  return html("div", {}, quoted(finding),
    html("ul", {}, finding.details.map((text, i) => html("li", { class: i === last ? "help" : "soft" }, prose(text)))),
    finding.warp && warpFigure(finding.warp),
    kernel >= 0 && html("p", {}, button("Show this kernel", () => chooseKernel(kernel, true), { class: "link" })),
    aboutRule(finding.rule));
}

const stateOf = (finding) =>
  finding.reason !== null ? "allowed"
    : finding.in_baseline && finding.severity !== "note" ? "in the baseline" : finding.severity;

function findingCard(finding, open) {
  const state = stateOf(finding);
  const node = html("details", { class: `card finding ${state === finding.severity ? state : "note"}` },
    html("summary", {},
      html("b", {}, prose(finding.message)),
      html("span", { class: "gain" }, finding.gain, finding.gain && html("small", {}, "predicted gain")),
      html("span", { class: "soft" }, html("span", { class: "tag" }, `${state} · ${finding.rule}`),
        finding.place && ` · ${finding.place}`)));
  const fill = () => node.children.length === 1 && node.append(findingBody(finding));
  node.addEventListener("toggle", fill);
  if (open) fill();
  node.open = open;
  return node;
}

let showFinding;

function findingsSection() {
  const STATES = { error: "error", warning: "warning", note: "note", "in the baseline": "", allowed: "" };
  const list = html("div"), foot = html("div"), box = searchBox("findings", () => draw());
  const present = Object.keys(STATES).filter((state) => report.findings.some((each) => stateOf(each) === state));
  const wanted = new Set(present.filter((state, i) => state === "error" || state === "warning" || (!i && state === "note")));
  const switches = present.map((state) => {
    const number = report.findings.filter((each) => stateOf(each) === state).length;
    return button(STATES[state] ? counted(number, state) : `${count(number)} ${state}`,
      () => (wanted.delete(state) || wanted.add(state), draw()));
  });
  function draw(chosen) {
    const shown = report.findings.filter((each) =>
      wanted.has(stateOf(each)) && matches(box, each.rule, each.message, each.place, each.kernel));
    switches.forEach((node, i) => node.setAttribute("aria-pressed", wanted.has(present[i])));
    const at = shown.indexOf(chosen);
    const make = (each, i) => findingCard(each, chosen ? i === at : i < 3 && each.severity !== "note");
    refill(foot, paged(refill(list), shown, make, Math.max(12, at + 1)), !shown.length && soft("None to show."));
    list.children[at]?.firstChild.focus();
    list.children[at]?.scrollIntoView();
  }
  showFinding = (finding) => {
    wanted.add(stateOf(finding));
    box.value = "";
    draw(finding);
  };
  draw();
  return report.findings.length > 0 && { tools: [switches, box], body: [list, foot] };
}
