// The stock: its table and filters, its markers on the map, and the list of what to check by hand.
// An item is its row number in the columns of `data.stock`.
"use strict";

const URGENCY = ["missing", "moved", "unchecked", "unexpected", "found"];
const MARKERS = 5000; // about as many as a browser pans smoothly without WebGL
const metres = (value) => (Number.isFinite(value) ? value.toFixed(2) : "");

class StockView {
  constructor(stock) {
    this.stock = stock;
    [this.x, this.y, this.z] = stock.place;
    const urgency = stock.status.names.map((name) => URGENCY.indexOf(name));
    this.all = Array.from(stock.epc.keys()).sort((a, b) => urgency[stock.status.codes[a]] - urgency[stock.status.codes[b]]);
    this.table = new LongTable(byId("stock"), this.columns(), (item) => this.mark(item));
    this.chips = stock.statuses.filter((status) => stock.status.names.includes(status)).map((status) => this.chip(status));
    this.menus = ["product", "zone", "department"].filter((name) => stock[name].names.some(Boolean)).map((name) => this.menu(name));
    byId("search").oninput = () => this.filter();
    byId("clear").onclick = () => this.restrictTo(null);
    this.filter();
    floorMap?.onView(() => this.drawMarkers());
    floorMap?.plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata !== undefined && this.mark(customdata));
  }

  text(column, item) {
    return this.stock[column].names[this.stock[column].codes[item]];
  }

  /** The columns that hold anything. */
  columns() {
    const { stock } = this;
    const category = (name, column, more) => {
      const rank = new Map(stock[column].names.toSorted(collator.compare).map((text, i) => [text, text && i]));
      const value = (item) => this.text(column, item);
      return stock[column].names.some(Boolean) && { name, value, order: (item) => rank.get(value(item)), ...more };
    };
    const number = (name, values, show) => values.some(Number.isFinite) && { name, value: (item) => values[item], show, className: "number" };
    return [
      category("Status", "status", { show: (status) => badge(status) }),
      category("Product", "product"),
      category("Zone", "zone"),
      { name: "EPC", value: (item) => stock.epc[item], className: "code" },
      number("x", this.x, metres), number("y", this.y, metres), number("z", this.z, metres), number("± m", stock.sigma, metres),
      number("Reads", stock.reads, grouped),
      category("Reason", "reason"),
    ].filter(Boolean);
  }

  chip(status) {
    const chip = element("button", { type: "button", value: status, ariaPressed: "false" }, badge(status), " ", element("b"));
    chip.onclick = () => {
      chip.ariaPressed = String(chip.ariaPressed !== "true");
      this.filter();
    };
    return byId("statuses").appendChild(chip);
  }

  menu(name) {
    const menu = element("select", { id: name, ariaLabel: name, onchange: () => this.filter() }, new Option(`Any ${name}`, ""));
    const entries = this.stock[name].names.map((text, code) => [text, code]).sort(([a], [b]) => collator.compare(a, b));
    for (const [text, code] of entries) menu.append(new Option(text || `No ${name}`, code));
    byId("clear").before(menu);
    return menu;
  }

  /** Clears every filter, and lists only `items` unless that is null. */
  restrictTo(items) {
    this.only = items;
    for (const chip of this.chips) chip.ariaPressed = "false";
    for (const field of [byId("search"), ...this.menus]) field.value = "";
    this.filter();
  }

  /** A test for items that hold `word` in any text. An EPC may be typed with dashes. */
  matcher(word) {
    const { stock } = this, code = word.toUpperCase().replaceAll("-", "") || word;
    const columns = ["product", "gtin", "zone", "department", "status", "reason"].map((name) => {
      return [stock[name].codes, stock[name].names.map((text) => text.toLowerCase().includes(word))];
    });
    return (item) => columns.some(([codes, hit]) => hit[codes[item]]) || stock.epc[item].includes(code) || stock.serial[item] === word;
  }

  filter() {
    const { stock } = this;
    const tests = [
      ...this.menus.filter((menu) => menu.value).map(({ id, value }) => (item) => stock[id].codes[item] === Number(value)),
      ...(byId("search").value.toLowerCase().match(/\S+/g) ?? []).map((word) => this.matcher(word)),
    ];
    const matching = (this.only ?? this.all).filter((item) => tests.every((test) => test(item)));
    const counts = stock.status.names.map(() => 0);
    for (const item of matching) counts[stock.status.codes[item]]++;
    for (const chip of this.chips) chip.lastChild.textContent = grouped(counts[stock.status.names.indexOf(chip.value)]);
    const wanted = this.chips.filter((chip) => chip.ariaPressed === "true").map((chip) => chip.value);
    this.shown = wanted.length ? matching.filter((item) => wanted.includes(this.text("status", item))) : matching;
    byId("shown").textContent = `${grouped(this.shown.length)} of ${grouped(this.all.length)} items`;
    this.table.show(this.shown);
    // Typing stays quick because the map waits for a pause.
    clearTimeout(this.redraw);
    if (floorMap && this.drawnOnce) this.redraw = setTimeout(() => this.drawMarkers(), 120);
  }

  /** The shown items in and near the view. Of those that would cover each other, one of each status is kept. */
  visible() {
    const { x, y, stock } = this, view = floorMap.view();
    const near = (value, [least, most]) => Math.abs(value - (least + most) / 2) < 0.7 * (most - least);
    let items = this.shown.filter((item) => near(x[item], view.x) && near(y[item], view.y)), pixels = 2;
    for (; items.length > MARKERS; pixels *= 2) {
      const taken = new Set(), cell = pixels * view.metresPerPixel;
      items = items.filter((item) => {
        const key = (Math.floor((x[item] - view.x[0]) / cell) * 8192 + Math.floor((y[item] - view.y[0]) / cell)) * 8 + stock.status.codes[item];
        return !taken.has(key) && taken.add(key);
      });
    }
    return items;
  }

  drawMarkers() {
    this.drawnOnce = true;
    const { statuses } = this.stock, items = this.visible(), size = (count, largest) => Math.max(3, Math.min(largest, 120 / Math.sqrt(count)));
    const groups = statuses.map((status) => items.filter((item) => this.text("status", item) === status));
    const each = (value) => groups.map((group) => group.map(value));
    const markers = {
      x: each((item) => this.x[item]), y: each((item) => this.y[item]), customdata: groups,
      text: each((item) => this.describe(item).map(plotText).join("<br>")),
      "marker.size": groups.map((group, i) => size(group.length, ["missing", "moved"].includes(statuses[i]) ? 8 : 6)),
    };
    return Plotly.restyle(floorMap.plot, markers, statuses.flatMap((status) => floorMap.indices(status)));
  }

  describe(item) {
    const { stock } = this, joined = (...parts) => parts.filter(Boolean).join(" · ");
    const sigma = Number.isFinite(stock.sigma[item]) ? ` ± ${metres(stock.sigma[item])}` : "";
    const place = Number.isFinite(this.x[item]) ? `${stock.reads[item] ? "at" : "last known at"} ${metres(this.x[item])}, ${metres(this.y[item])}${sigma} m` : "no position";
    return [
      joined(this.text("product", item), this.text("zone", item)),
      stock.epc[item],
      joined(this.text("status", item), this.text("reason", item), place, stock.outside[item] && "outside the map"),
    ].filter(Boolean);
  }

  /** Rings the item on the map, with its expected error and an arrow from where it was. */
  mark(item) {
    byId("marked").textContent = [...this.describe(item), this.text("check", item)].filter(Boolean).join(" · ");
    if (!floorMap) return;
    const x = this.x[item], y = this.y[item], sigma = this.stock.sigma[item], from = this.stock.moved_from[item];
    const circle = { type: "circle", x0: x - sigma, x1: x + sigma, y0: y - sigma, y1: y + sigma, line: { color: colour("ink"), width: 1, dash: "dot" } };
    const arrow = from && { x, y, ax: from[0], ay: from[1], axref: "x", ayref: "y", text: "", arrowhead: 2, arrowwidth: 2, arrowcolor: colour("ink"), standoff: 10 };
    const layout = { shapes: Number.isFinite(x + sigma) ? [circle] : [], annotations: arrow ? [arrow] : [] };
    Plotly.update(floorMap.plot, { x: [[x]], y: [[y]] }, layout, floorMap.indices("mark"));
    floorMap.reveal([x, from?.[0]], [y, from?.[1]]);
  }

  /** One line for each thing to do in each zone, the most urgent first. */
  listChecks(holder) {
    const { stock } = this, due = this.all.filter((item) => this.text("check", item));
    const key = (item) => ["status", "zone", "check"].map((name) => stock[name].codes[item]).join();
    const label = (item) => this.text("product", item) || stock.epc[item];
    const of = (name) => (items) => this.text(name, items[0]);
    const columns = [
      { name: "Status", value: of("status"), show: (status) => badge(status) },
      stock.zone.names.some(Boolean) && { name: "Zone", value: of("zone") },
      { name: "Items", value: (items) => items.length, show: grouped, className: "number" },
      { name: "What to do", value: of("check") },
      { name: "Which", value: (items) => items.slice(0, 2).map(label).join(", ") + (items.length > 2 ? ", …" : "") },
    ];
    const visit = (items) => {
      this.restrictTo(items);
      if (items.length === 1) this.mark(items[0]);
      else floorMap?.reveal(items.map((item) => this.x[item]), items.map((item) => this.y[item]), true);
      byId("stock").scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    new LongTable(holder, columns.filter(Boolean), visit).show([...Map.groupBy(due, key).values()]);
  }
}

const stockView = data.stock ? new StockView(data.stock) : null;
if (data.stock?.has_checks) stockView.listChecks(byId("checks"));
