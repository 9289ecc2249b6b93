// The map: pictures of the floor and the coverage, under the path, the events, the stock and the replay.
"use strict";

const EVENT_LOOKS = {
  kidnapped: { tint: "missing", symbol: "x" },
  lost: { tint: "missing", symbol: "square" },
  recovered: { tint: "found", symbol: "diamond" },
  reader_down: { tint: "unexpected", symbol: "triangle-down" },
  reader_up: { tint: "unexpected", symbol: "triangle-up" },
};

const clock = (seconds) => `${seconds.toFixed(1)} s`;

/** The events as markers, wherever `x` and `y` put each. */
function eventTrace(all, x, y) {
  const kidnappings = new Set(all.filter((event) => event.kind === "kidnapped").map((event) => event.time));
  const events = all.filter((event) => event.kind !== "lost" || !kidnappings.has(event.time)); // it would hide the kidnapping
  const looks = events.map((event) => EVENT_LOOKS[event.kind]);
  return {
    name: "events", mode: "markers", x: events.map(x), y: events.map(y), hoverinfo: "text", showlegend: false,
    text: events.map((event) => `<b>${event.kind.replace("_", " ")}</b> at ${clock(event.time)}<br>${plotText(event.reason)}`),
    marker: { size: 11, symbol: looks.map((look) => look.symbol), color: looks.map((look) => colour(look.tint)), line: { color: "white", width: 1 } },
  };
}

/** [least, most] of the finite values, widened by `margin` and a little more. */
function extent(values, margin) {
  let least = Infinity, most = -Infinity;
  for (const value of values) if (Number.isFinite(value)) [least, most] = [Math.min(least, value), Math.max(most, value)];
  const pad = margin + 0.02 * (most - least);
  return [least - pad, most + pad];
}

class FloorMap {
  constructor(plot) {
    this.plot = plot;
    const dots = (name, marker, more) => ({ name, mode: "markers", x: [], y: [], marker, hoverinfo: "skip", ...more });
    this.traces = [
      ...(data.track ? this.pathTraces(data.track) : []),
      ...(data.stock?.statuses ?? []).map((status) => dots(status, { color: colour(status) }, { hoverinfo: "text" })),
      eventTrace(data.events.filter((event) => event.place), (event) => event.place[0], (event) => event.place[1]),
      dots("scan", { size: 3.5, color: colour("scan") }),
      dots("particles", { size: 3.5, color: colour("particles"), opacity: 0.55 }),
      dots("robot", { size: 18, symbol: "arrow", line: { color: "white", width: 1.5 } }),
      dots("mark", { size: 20, symbol: "circle-open", color: colour("ink"), line: { width: 2.5 } }),
    ];
    const images = Object.entries(data.pictures).map(([name, picture]) => ({ ...picture, name, xref: "x", yref: "y", sizing: "stretch", layer: "below" }));
    const axis = (index) => ({ range: extent(this.coordinates(index, images), 0.3), showgrid: !data.pictures.floor, ticksuffix: " m", ticks: "outside", tickcolor: colour("line") });
    const layout = {
      images, xaxis: axis(0), yaxis: { ...axis(1), scaleanchor: "x" }, dragmode: "pan", hovermode: "closest", showlegend: false,
      plot_bgcolor: data.pictures.floor ? colour("unmapped") : "white",
    };
    this.drawn = draw(plot, this.traces, layout, { scrollZoom: true, doubleClick: "reset" });
    this.onView(() => plot.classList.toggle("close", this.view().metresPerPixel < 0.02));
    for (const box of document.querySelectorAll("[data-layer]")) box.onchange = () => this.toggle(box.dataset.layer, box.checked);
  }

  pathTraces(track) {
    const line = { x: [], y: [] }, unsure = [];
    track.state.forEach((state, i) => {
      if (state !== "tracking") return unsure.push(i);
      if (track.stretch[i] !== track.stretch[i - 1]) line.x.push(null), line.y.push(null);
      line.x.push(track.x[i]), line.y.push(track.y[i]);
    });
    const of = (column) => unsure.map((i) => column[i]);
    return [
      { name: "path", mode: "lines", ...line, line: { color: colour(data.stock ? "path" : "accent"), width: 1.3 }, hoverinfo: "skip" },
      {
        name: "path", mode: "markers", x: of(track.x), y: of(track.y), hoverinfo: "text",
        marker: { size: 5, symbol: "circle-open", color: of(track.state).map(colour) },
        text: unsure.map((i) => `${track.state[i]} at ${clock(track.time[i])}`),
      },
    ];
  }

  /** Every x or y that the first view must hold. */
  *coordinates(axis, images) {
    for (const { x, y, sizex, sizey } of images) yield* axis ? [y - sizey, y] : [x, x + sizex];
    yield* data.track?.[axis ? "y" : "x"] ?? [];
    yield* data.stock?.place[axis] ?? [];
    yield* data.replay.map((moment) => moment.pose[axis]);
  }

  indices(name) {
    return this.traces.flatMap((trace, index) => (trace.name === name ? [index] : []));
  }

  toggle(name, visible) {
    const image = this.plot.layout.images?.findIndex((each) => each.name === name) ?? -1;
    if (image >= 0) Plotly.relayout(this.plot, { [`images[${image}].visible`]: visible });
    else Plotly.restyle(this.plot, { visible }, this.indices(name));
  }

  view() {
    const [x, y] = [this.plot.layout.xaxis.range, this.plot.layout.yaxis.range];
    return { x, y, metresPerPixel: (x[1] - x[0]) / this.plot.clientWidth };
  }

  /** Calls `listener` now, and after each pan, zoom or resize. */
  onView(listener) {
    let seen;
    const check = () => seen !== (seen = JSON.stringify(this.view())) && listener();
    this.plot.on("plotly_relayout", check);
    drawing.push(this.drawn.then(check));
  }

  /** Brings points into view: by the least change, or with `closely` by zooming to them. */
  reveal(xs, ys, closely) {
    const view = this.view(), [x, y] = [extent(xs, 0), extent(ys, 0)];
    this.plot.scrollIntoView({ block: "nearest", behavior: "smooth" });
    const inView = x[0] >= view.x[0] && x[1] <= view.x[1] && y[0] >= view.y[0] && y[1] <= view.y[1];
    if (!Number.isFinite(x[0]) || (inView && !closely)) return;
    const width = ([least, most]) => most - least;
    const scale = Math.max(closely ? 0 : 1, (width(x) + 4) / width(view.x), (width(y) + 4) / width(view.y));
    const range = (wanted, now) => [-1, 1].map((side) => (wanted[0] + wanted[1] + side * scale * width(now)) / 2);
    Plotly.relayout(this.plot, { "xaxis.range": range(x, view.x), "yaxis.range": range(y, view.y) });
  }
}

const floorMap = data.has_map ? new FloorMap(byId("map")) : null;
