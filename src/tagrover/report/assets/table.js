// A sortable table that makes rows only as they are scrolled to, so that its length costs nothing.
"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });
const grouped = (count) => count.toLocaleString("en");

function badge(text, tint = text) {
  return element("span", { className: "badge" }, element("i", { className: "swatch", style: `--tint: var(--${tint})` }), text);
}

/** A column is {name, value(row), show(value, row)?, order(row)?, className?}. Rows are whatever those take. */
class LongTable {
  constructor(holder, columns, onPick) {
    Object.assign(this, { holder, columns, onPick, rows: [], body: element("tbody") });
    const heads = columns.map((column) =>
      this.pressable(element("th", { className: column.className === "number" ? "number" : "" }, column.name), (head) => {
        const ascending = head.ariaSort !== "ascending";
        heads.forEach((each) => (each.ariaSort = null));
        head.ariaSort = ascending ? "ascending" : "descending";
        this.sorting = { key: column.order ?? column.value, sign: ascending ? 1 : -1 };
        this.show(this.rows);
      }),
    );
    holder.append(element("table", {}, element("thead", {}, element("tr", {}, ...heads)), this.body));
    holder.onscroll = () => holder.scrollTop + 2 * holder.clientHeight > holder.scrollHeight && this.grow();
  }

  pressable(node, action) {
    const onkeydown = (event) => event.key === "Enter" && action(node);
    return Object.assign(node, { tabIndex: 0, onclick: () => action(node), onkeydown });
  }

  show(rows) {
    this.rows = this.sorting ? this.sorted(rows) : rows;
    this.body.replaceChildren();
    this.holder.scrollTop = 0;
    this.grow();
  }

  /** Unknown values come last either way. */
  sorted(rows) {
    const { key, sign } = this.sorting;
    const known = [], unknown = [];
    for (const row of rows) {
      const value = key(row);
      value === "" || Number.isNaN(value) ? unknown.push(row) : known.push([value, row]);
    }
    known.sort(([a], [b]) => sign * ((a > b) - (a < b)));
    return known.map(([, row]) => row).concat(unknown);
  }

  grow() {
    const made = this.body.rows.length;
    for (const row of this.rows.slice(made, made + 80)) {
      const cells = this.columns.map(({ value, show = String, className = "" }) => element("td", { className }, show(value(row), row)));
      const line = this.pressable(element("tr", {}, ...cells), () => {
        this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
        line.ariaSelected = "true";
        this.onPick(row);
      });
      this.body.append(line);
    }
  }
}
