// What every report shares: its data, the look of its plots, and safe ways to show users' text.
"use strict";

const byId = (id) => document.getElementById(id);
const data = decoded(JSON.parse(byId("data").textContent));
const drawing = []; // the first drawing of each plot, as promises

/** Turns the arrays that page.py encoded into typed arrays, or lists of them for two dimensions. */
function decoded(value) {
  if (value === null || typeof value !== "object") return value;
  if (!("bdata" in value)) {
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) value[key] = decoded(value[key]);
    return value;
  }
  const text = atob(value.bdata);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const types = { f8: Float64Array, f4: Float32Array, i4: Int32Array, i2: Int16Array, u1: Uint8Array };
  const flat = new types[value.dtype](bytes.buffer);
  const [rows, columns] = value.shape;
  if (columns === undefined) return flat;
  return Array.from({ length: rows }, (_, row) => flat.subarray(row * columns, (row + 1) * columns));
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Text that a plot shows letter for letter. Plotly would read tags and links in it. */
const plotText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** An element whose string children are text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function draw(target, traces, layout, config = {}) {
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, title: { standoff: 8 } };
  const theme = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    colorway: ["accent", "moved", "found", "missing", "unexpected", "unchecked"].map(colour),
    margin: { l: 8, r: 8, t: layout.title ? 40 : 8, b: 8 },
    title: { font: { size: 13, color: colour("ink") } },
    hoverlabel: { bgcolor: "white", bordercolor: colour("muted"), font: { color: colour("ink") }, align: "left" },
    modebar: { bgcolor: "rgba(255, 255, 255, 0.8)", color: colour("unchecked"), activecolor: colour("accent") },
    xaxis: axis,
    yaxis: axis,
  };
  // Naming the buttons keeps out any that would send the plot to a server.
  const modeBarButtons = [["pan2d", "zoom2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
  const options = { responsive: true, displaylogo: false, modeBarButtons, ...config };
  const drawn = Plotly.newPlot(target, traces, { template: { layout: theme }, ...layout }, options);
  drawing.push(drawn);
  return drawn;
}

document.querySelectorAll(".plot").forEach((target, i) => draw(target, data.plots[i].traces, data.plots[i].layout));
