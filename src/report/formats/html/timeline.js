// The host's threads and the GPU's streams against time. Bars that share a pixel are drawn once.

const TRACE = { width: 1060, left: 150, row: 26, top: 22, mostTracks: 100 };

function ticks(from, to) {
  const power = 10 ** Math.floor(Math.log10((to - from) / 5));
  const step = power * [1, 2, 5, 10].find((each) => (to - from) / (power * each) <= 9);
  const first = Math.ceil(from / step), digits = Math.ceil(Math.log10(to / step + 1)) + 1;
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => [(first + i) * step, digits]);
}

// A bar that lies within an earlier one, as ranges do, is drawn shorter.
function trackBars(track, x, y) {
  const nodes = [], open = [], drawnTo = [];
  for (const bar of track.bars) {
    while (open.length && open.at(-1) <= bar.start) open.pop();
    const depth = Math.min(open.push(bar.end) - 1, 3), inset = 4 * depth;
    const left = Math.max(x(bar.start), TRACE.left), right = Math.min(x(bar.end), TRACE.width);
    if (right < left || right < drawnTo[depth]) continue;
    const width = Math.max(right - left - 0.5, 1);
    drawnTo[depth] = left + width + 1;
    nodes.push(svg("rect", { class: `filled ${bar.kind}`, x: left, y: y + inset, width, height: 20 - inset, rx: 2,
      stroke: depth ? "var(--card)" : null }, hint(`${bar.name}: ${duration(bar.end - bar.start)}`)),
      width > 40 && depth < 3 && label(left + 4, y + 14 + inset / 2, bar.name.slice(0, (width - 8) / 6.6), "start", "inside"));
  }
  return nodes;
}

function traceParts(tracks, from, to, height) {
  const x = (ns) => TRACE.left + ((TRACE.width - TRACE.left) * (ns - from)) / (to - from);
  return [ticks(from, to).map(([ns, digits]) => [rule(x(ns), 4, x(ns), height),
    x(ns) < TRACE.width - 60 && label(x(ns) + 4, 13, duration(ns, digits))]),
  tracks.map((track, i) => [label(0, TRACE.top + i * TRACE.row + 14, track.name), trackBars(track, x, TRACE.top + i * TRACE.row)])];
}

function timelineSection() {
  const tracks = report.tracks.slice(0, TRACE.mostTracks), bars = tracks.flatMap((track) => track.bars);
  if (!bars.length) return null;
  const end = largest(bars.map((bar) => bar.end)), height = TRACE.top + tracks.length * TRACE.row;
  const kernels = bars.filter((bar) => bar.kind === "kernel");
  const picture = drawing(TRACE.width, height, "The timeline. + and - zoom, and the arrows move it.");
  let from, to;
  function show(start, length) {
    length = Math.max(Math.min(length, end), 100);
    from = Math.max(0, Math.min(start, end - length));
    to = from + length;
    refill(picture, traceParts(tracks, from, to, height));
  }
  const zoom = (factor, at = 0.5) => show(from + at * (to - from) * (1 - factor), (to - from) * factor);
  const move = (part) => show(from + part * (to - from), to - from);
  const partAt = (event) => {
    const box = picture.getBoundingClientRect();
    return (((event.clientX - box.left) / box.width) * TRACE.width - TRACE.left) / (TRACE.width - TRACE.left);
  };
  const fitKernels = () => {
    const start = smallest(kernels.map((bar) => bar.start)), length = largest(kernels.map((bar) => bar.end)) - start;
    show(start - length / 10, 1.2 * length);
  };
  const KEYS = { "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), ArrowLeft: () => move(-0.2), ArrowRight: () => move(0.2) };
  let held = null;
  filled(picture, {
    tabindex: 0,
    keydown: (event) => KEYS[event.key] && !event.ctrlKey && (event.preventDefault(), KEYS[event.key]()),
    wheel: (event) => event.ctrlKey && (event.preventDefault(), zoom(event.deltaY > 0 ? 1.25 : 0.8, partAt(event))),
    dblclick: (event) => zoom(0.25, partAt(event)),
    pointerdown: (event) => ((held = partAt(event)), picture.setPointerCapture(event.pointerId)),
    pointerup: () => (held = null),
    pointermove: (event) => held !== null && event.buttons && (move(held - partAt(event)), (held = partAt(event))),
  }, []);
  show(0, end);
  const kinds = [...new Set(bars.map((bar) => bar.kind))].sort();
  return {
    tools: [button("Whole run", () => show(0, end)), kernels.length > 0 && button("Kernels", fitKernels),
      button("Zoom in", KEYS["+"]), button("Zoom out", KEYS["-"])],
    body: card(html("figure", { class: "timeline" }, scrolling(picture), legend(kinds.map((kind) => [kind, kind])),
      html("figcaption", {}, `${report.trace_caption} Drag or use the arrows to move; double-click, + and - zoom.`,
        report.tracks.length > tracks.length && ` Only the first ${tracks.length} tracks are drawn; --trace has all.`))),
  };
}
