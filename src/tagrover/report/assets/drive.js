// The drive in time: the timeline, the list of events, and the replay on the map.
"use strict";

// Redraws only the traces that change, which keeps a replay smooth over thousands of other markers.
const AT_ONCE = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };

function drawTimeline(plot, track) {
  const hasFit = track.fit.some(Number.isFinite);
  const bands = track.states.map((state) => {
    const spells = track.spells.state.flatMap((each, i) => (each === state ? [i] : []));
    return {
      name: state, mode: "lines", fill: "toself", yaxis: "y2", hoverinfo: "skip", fillcolor: colour(state),
      line: { color: colour(state), width: state === "tracking" ? 0 : 2 }, // the outline keeps a brief spell visible
      x: spells.flatMap((i) => [track.spells.start[i], track.spells.start[i], track.spells.end[i], track.spells.end[i], null]),
      y: spells.flatMap(() => [0, 0.3, 0.3, 0, null]),
    };
  });
  const curve = {
    name: hasFit ? "fit to the map" : "position error to expect", mode: "lines", x: track.time, y: hasFit ? track.fit : track.sigma,
    line: { color: colour("accent"), width: 1.2 }, hoverinfo: "text",
    text: track.state.map((state, i) => {
      const fit = Number.isFinite(track.fit[i]) ? `, fit ${track.fit[i].toFixed(2)}` : "";
      return `${clock(track.time[i])} <b>${state}</b>${fit}, ± ${track.sigma[i].toFixed(2)} m<br>${plotText(track.reason.names[track.reason.codes[i]])}`;
    }),
  };
  const cursor = { type: "line", x0: 0, x1: 0, y0: 0, y1: 1, yref: "paper", line: { color: colour("ink"), width: 1 } };
  const events = { ...eventTrace(data.events, (event) => event.time, (event) => (["recovered", "reader_up"].includes(event.kind) ? 0.55 : 0.95)), yaxis: "y2", cliponaxis: false };
  draw(plot, [curve, ...bands, events], {
    xaxis: { ticksuffix: " s", exponentformat: "none", ticks: "outside", tickcolor: colour("line"), range: [0, track.time.at(-1) || 1], showgrid: false },
    yaxis: { domain: [0, 0.62], fixedrange: true, ...(hasFit ? { range: [0, 1.05], dtick: 0.5 } : { rangemode: "tozero", ticksuffix: " m" }) },
    yaxis2: { range: [0, 1], visible: false, fixedrange: true, domain: [0.67, 0.97] },
    shapes: data.replay.length ? [cursor] : [],
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false, traceorder: "normal" },
    hovermode: "closest", hoverdistance: 60, margin: { t: 28 },
  });
}

class Player {
  constructor(moments) {
    Object.assign(this, { moments, slider: byId("moment"), button: byId("play"), timer: null });
    this.slider.oninput = () => this.show(this.slider.valueAsNumber);
    this.button.onclick = () => (this.timer ? this.pause() : this.play());
    drawing.push(Promise.all(drawing).then(() => this.show(0)));
  }

  play() {
    const last = this.moments.length - 1;
    if (this.slider.valueAsNumber === last) this.show(0);
    this.button.textContent = "Pause";
    this.timer = setInterval(() => (this.slider.valueAsNumber < last ? this.show(this.slider.valueAsNumber + 1) : this.pause()), 100);
  }

  pause() {
    clearInterval(this.timer);
    this.timer = null;
    this.button.textContent = "Play";
  }

  seek(time) {
    const gaps = this.moments.map((moment) => Math.abs(moment.time - time));
    this.pause();
    this.show(gaps.indexOf(Math.min(...gaps)));
    const [x, y] = this.moments[this.slider.valueAsNumber].pose;
    floorMap.reveal([x], [y]);
  }

  show(index) {
    const { time, pose: [x, y, yaw], state, reason, scan, particles } = this.moments[index];
    const placed = ([dx, dy]) => ({ x: Array.from(dx, (cm) => x + cm / 100), y: Array.from(dy, (cm) => y + cm / 100) });
    const robot = { x: [x], y: [y], "marker.angle": 90 - (yaw * 180) / Math.PI, "marker.color": colour(state === "tracking" ? "ink" : state) };
    const traces = ["scan", "particles", "robot"].flatMap((name) => floorMap.indices(name));
    this.slider.value = index;
    byId("caption").replaceChildren(`${clock(time)} · `, badge(state), reason && `: ${reason}`);
    byId("caption").title = reason;
    // A newer moment interrupts the drawing of an older one, which Plotly reports as a rejection.
    return Promise.allSettled([
      Plotly.animate(floorMap.plot, { traces, data: [placed(scan), placed(particles), robot] }, AT_ONCE),
      data.has_timeline && Plotly.relayout(byId("timeline"), { "shapes[0].x0": time, "shapes[0].x1": time }),
    ]);
  }
}

if (data.has_timeline) drawTimeline(byId("timeline"), data.track);
const player = data.replay.length ? new Player(data.replay) : null;
if (data.has_timeline && player) byId("timeline").on("plotly_click", ({ points }) => player.seek(points[0].x));
if (data.events.length) {
  const columns = [
    { name: "Time", value: (event) => event.time, show: clock },
    { name: "Event", value: (event) => event.kind, show: (kind) => badge(kind.replace("_", " "), EVENT_LOOKS[kind].tint) },
    { name: "Reason", value: (event) => event.reason },
  ];
  const visit = ({ time, place }) => (player ? player.seek(time) : place && floorMap.reveal([place[0]], [place[1]], true));
  new LongTable(byId("events"), columns, visit).show(data.events);
}
