// One real warp: its lanes above, and below them the sectors, addresses or banks that they reach.

const LANES = 32, LANE_WIDTH = 28, WARP_WIDTH = LANES * LANE_WIDTH, LANE_BOTTOM = 34, TARGET_TOP = 82;

function lanes(warp, targetOf) {
  return warp.offsets.map((offset, lane) => {
    const x = (lane + 0.5) * LANE_WIDTH, active = offset !== null, bend = (LANE_BOTTOM + TARGET_TOP) / 2;
    const to = active && targetOf(offset);
    return svg("g", { class: "lane kernel" },
      hint(active ? `lane ${lane}: byte ${count(offset)}` : `lane ${lane} is idle`),
      active && svg("path", { class: "wire", d: `M${x} ${LANE_BOTTOM}C${x} ${bend} ${to} ${bend} ${to} ${TARGET_TOP}` }),
      svg("rect", { class: active ? "filled" : "box", x: x - 12, y: 16, width: 24, height: 18, rx: 3 }),
      label(x, 29, lane, "middle", active ? "inside" : null));
  });
}

// The distinct units that the lanes' bytes lie in, in order.
function unitsOf(warp, unitBytes) {
  const units = new Set();
  for (const offset of warp.offsets.filter((each) => each !== null))
    for (let byte = 0; byte < Math.min(warp.width_bytes, 128); byte++)
      units.add(Math.floor((offset + byte) / unitBytes));
  return [...units].sort((a, b) => a - b);
}

// Units that are not neighbours in memory are drawn apart.
function sectorPicture(warp, unitBytes) {
  const units = unitsOf(warp, unitBytes), starts = new Map();
  let end = 0;
  units.forEach((unit, i) => {
    end += i && unit !== units[i - 1] + 1 ? 0.22 : 0;
    starts.set(unit, end++);
  });
  const width = Math.min((WARP_WIDTH - 4) / end, 222), left = (WARP_WIDTH - width * end) / 2;
  const xOf = (byte) => left + width * (starts.get(Math.floor(byte / unitBytes)) + (byte % unitBytes) / unitBytes);
  const box = (kind, x, w) => svg("rect", { class: kind, x, y: TARGET_TOP, width: w, height: 22 });
  const every = Math.ceil(60 / width), byteWidth = width / unitBytes;
  return [TARGET_TOP + 40, [
    units.map((unit, i) => [box("box", xOf(unit * unitBytes), width),
      i % every === 0 && xOf(unit * unitBytes) < WARP_WIDTH - 60 &&
        label(xOf(unit * unitBytes), TARGET_TOP + 36, count(unit * unitBytes))]),
    unitsOf(warp, 1).map((byte) => filled(box("filled kernel", xOf(byte), byteWidth), { "shape-rendering": "crispEdges" }, [])),
    units.map((unit) => rule(xOf(unit * unitBytes), TARGET_TOP, xOf(unit * unitBytes), TARGET_TOP + 22)),
    lanes(warp, (offset) => xOf(offset) + (Math.min(warp.width_bytes, unitBytes) * byteWidth) / 2)]];
}

// Each word that is wanted is a cell under its bank; those beyond the bank's fair share conflict.
function bankPicture(warp) {
  const banks = Array.from({ length: LANES }, () => []);
  for (const word of unitsOf(warp, 4)) banks[word % LANES].push(word);
  const deepest = largest(banks.map((words) => words.length)), height = Math.min(16, 112 / deepest);
  const cell = (word, depth, x) =>
    svg("rect", { class: `filled ${depth < warp.ideal_cost ? "kernel" : "error"}`, x: x - 12, width: 24,
      y: TARGET_TOP + 20 + depth * height, height: height - 1 }, hint(`the word at byte ${count(4 * word)}`));
  return [TARGET_TOP + 24 + deepest * height, [
    banks.map((words, bank) => {
      const x = (bank + 0.5) * LANE_WIDTH;
      return [svg("rect", { class: "box", x: x - 12, y: TARGET_TOP, width: 24, height: 18, rx: 3 }),
        label(x, TARGET_TOP + 13, bank, "middle"), words.map((word, depth) => cell(word, depth, x))];
    }),
    lanes(warp, (offset) => ((Math.floor(offset / 4) % LANES) + 0.5) * LANE_WIDTH)]];
}

function warpFigure(warp) {
  const [[height, parts], target, cost, key] =
    warp.space === "shared"
      ? [bankPicture(warp), "banks", counted(warp.cost, "pass", "passes"),
        "Each cell under a bank is one word; red ones need a pass more."]
      : warp.space === "constant"
        ? [sectorPicture(warp, warp.width_bytes), "addresses", counted(warp.cost, "address", "addresses"),
          "The addresses are served one at a time."]
        : [sectorPicture(warp, 32), "sectors", counted(warp.cost, "sector"),
          "Each box is 32 bytes; the filled ones are used."];
  const text = `Warp ${warp.warp} of block ${count(warp.block)} needs ${cost} to ${warp.operation} ` +
    `${counted(warp.width_bytes, "byte")} a lane of ${warp.space} memory` +
    (warp.ideal_cost < warp.cost && warp.operation !== "update" ? `; ${warp.ideal_cost} would do.` : ".");
  return html("figure", { class: "warp" },
    scrolling(drawing(WARP_WIDTH, height, text, label(2, 10, `lanes, and the ${target} that they reach`), parts)),
    html("figcaption", {}, `${text} ${key}`));
}
