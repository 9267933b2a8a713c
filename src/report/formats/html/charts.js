// The roofline, and occupancy against each need of a block.

const polyline = (points, kind = "curve") =>
  svg("polyline", { class: kind, points: points.map((point) => point.join(",")).join(" ") });

// The nearest values that give more warps and fewer, each as [value, warps].
function cliffsOf(curve, now, warps, isMonotonic) {
  const levels = curve.up_to.map((end, i) => [end, curve.warps[i]]);
  if (!isMonotonic) {
    const best = levels.filter(([, each]) => each === largest(curve.warps) && each > warps);
    return [best.sort((a, b) => Math.abs(a[0] - now) - Math.abs(b[0] - now))[0]];
  }
  const at = levels.findIndex(([end]) => end >= now);
  return [levels[at - 1], levels[at + 1] && [levels[at][0] + 1, levels[at + 1][1]]];
}

function occupancyFigure(title, curve, now, occupancy, say, isMonotonic) {
  const [W, H, LEFT, BOTTOM] = [330, 150, 26, 130], warps = occupancy.warps_per_sm;
  const most = curve.up_to.at(-1), top = occupancy.max_warps_per_sm;
  const x = (value) => LEFT + ((W - LEFT - 8) * value) / most, y = (value) => BOTTOM - ((BOTTOM - 10) * value) / top;
  const steps = curve.up_to.flatMap((end, i) => [[x(curve.up_to[i - 1] ?? 0), y(curve.warps[i])], [x(end), y(curve.warps[i])]]);
  const [better, worse] = cliffsOf(curve, now, warps, isMonotonic);
  const text = [`${say(now)} now`, better && `${say(better[0])} would give ${better[1]} warps`,
    worse && `past ${say(worse[0] - 1)}, ${worse[1]} warps`].filter(Boolean).join("; ");
  return html("figure", {},
    drawing(W, H, `Warps against ${title}: ${text}`,
      [0, 0.5, 1].map((part) => [rule(LEFT, y(part * top), W - 8, y(part * top)),
        label(LEFT - 5, y(part * top) + 4, part * top, "end"),
        label(x(part * most), H - 6, say(Math.round(part * most)), ["start", "middle", "end"][2 * part])]),
      [[better, "copy"], [worse, "error"]].map(([cliff, kind]) => cliff && rule(x(cliff[0]), 4, x(cliff[0]), BOTTOM, `cliff ${kind}`)),
      polyline(steps), svg("circle", { class: "dot chosen", cx: x(Math.min(now, most)), cy: y(warps), r: 5 })),
    html("figcaption", {}, html("b", {}, title), `: ${text}`));
}

function occupancyFigures(kernel) {
  const occupancy = kernel.occupancy, curves = report.occupancy_curves?.[occupancy?.curves];
  if (!occupancy?.limiter) return null;
  return [html("h4", {}, "Occupancy"),
    soft(`${occupancy.warps_per_sm} warps fit on an SM, ${Math.round(100 * occupancy.theoretical)}% of the most. The limiter: ${occupancy.limiter}.`),
    curves && html("div", { class: "columns" },
      occupancyFigure("Registers", curves.registers, kernel.registers, occupancy, count, true),
      occupancyFigure("Block size", curves.threads, kernel.block.reduce((a, b) => a * b), occupancy, count, false),
      occupancyFigure("Shared memory", curves.shared_bytes, kernel.shared_bytes + kernel.dynamic_shared_bytes, occupancy, size, true))];
}

const rooflineDots = new Map();

// The kernels with most time are named, where there is room.
function dotNames(placed, right) {
  const taken = [];
  return placed.slice(0, 12).filter(({ kernel }) => kernel.share >= 0.01).map(({ kernel, cx, cy }) => {
    const name = kernel.short_name.slice(0, 32), width = 7 * name.length;
    const x = cx + 12 + width > right ? cx - 12 - width : cx + 12;
    if (taken.some((other) => Math.abs(other.cy - cy) < 13 && x < other.x + other.width && other.x < x + width)) return null;
    taken.push({ x, cy, width });
    return x > cx ? label(x, cy + 4, name, "start", "strong") : label(cx - 12, cy + 4, name, "end", "strong");
  });
}

function rooflineSection() {
  const kernels = report.kernels.filter((each) => each.flops_per_byte > 0 && each.flops_per_second > 0);
  const peaks = report.peaks, [W, H, LEFT, RIGHT] = [1060, kernels.length ? 360 : 180, 84, 1044], BOTTOM = H - 40;
  if (!peaks || !report.kernels.length) return null;
  const bandwidth = peaks.dram_bytes_per_second, peak = peaks.fp32_flops_per_second;
  const axis = (values, from, to) => {
    const low = Math.floor(Math.log10(smallest(values))), high = Math.ceil(Math.log10(largest(values)));
    const at = (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low);
    return [at, Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i))];
  };
  const [x, across] = axis([0.1, (5 * peak) / bandwidth, ...kernels.map((each) => each.flops_per_byte)], LEFT, RIGHT);
  const [y, up] = axis([bandwidth * across[0], 1.3 * peak, ...kernels.map((each) => each.flops_per_second)], BOTTOM, 12);
  const rate = (value) => scaled(value, ["flop/s", "kflop/s", "Mflop/s", "Gflop/s", "Tflop/s", "Pflop/s"], 999.9);
  const roof = (flops, name, kind) => flops > 0 && [
    polyline([[LEFT, y(Math.min(flops, bandwidth * across[0]))], [Math.max(LEFT, x(flops / bandwidth)), y(flops)], [RIGHT, y(flops)]], kind),
    label(RIGHT - 4, y(flops) + (name === "FP32" ? -5 : 13), `${name}: ${rate(flops)}`, "end")];
  const placed = kernels.sort((a, b) => b.share - a.share)
    .map((kernel) => ({ kernel, cx: x(kernel.flops_per_byte), cy: y(kernel.flops_per_second) }));
  const dots = placed.map(({ kernel, cx, cy }) => {
    const index = report.kernels.indexOf(kernel);
    rooflineDots.set(index, svg("circle",
      { class: "dot", role: "button", cx, cy, r: 4 + 6 * Math.sqrt(kernel.share), click: () => chooseKernel(index, true) },
      hint(`${kernel.short_name}: ${kernel.flops_per_byte.toPrecision(3)} flop/B, ${rate(kernel.flops_per_second)}`)));
    return rooflineDots.get(index);
  });
  const absent = report.kernels.length - kernels.length;
  return { body: card(html("figure", {},
    drawing(W, H, "The roofline; the table of that name has its figures",
      across.map((value) => [rule(x(value), 12, x(value), BOTTOM), label(x(value), BOTTOM + 15, Number(value.toPrecision(1)), "middle")]),
      up.map((value) => [rule(LEFT, y(value), RIGHT, y(value)), label(LEFT - 6, y(value) + 4, rate(value), "end")]),
      label((LEFT + RIGHT) / 2, H - 6, "flops for each byte of DRAM traffic", "middle"),
      roof(peaks.fp64_flops_per_second, "FP64", "curve faint"), roof(peak, "FP32", "curve"), dots, dotNames(placed, RIGHT)),
    html("figcaption", {},
      `The slope is DRAM's ${scaled(bandwidth / 1e9, ["GB/s", "TB/s"], 1000)}. `,
      report.backend === "gpu" ? "Times are measured, and traffic predicted. " : "Times and traffic are predicted. ",
      "A larger dot has more of the time. ",
      absent > 0 && `Not shown: ${counted(absent, "kernel")} with no FP32 or FP64 arithmetic, no DRAM traffic, or tensor or half-precision work.`))) };
}
