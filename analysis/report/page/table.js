// @ts-check
"use strict";

// Sorts any table by a column, and filters a long one. Text from users' files only ever passes through textContent.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

/** Laying out thousands of rows takes seconds, so a long table gets this many at a time, as it is scrolled. */
const rowsAtATime = 100;

class Table {
  /**
   * @param {HTMLElement} box the element that scrolls
   * @param {HTMLTableElement} table
   */
  constructor(box, table) {
    this.box = box;
    this.body = table.tBodies[0];
    this.headers = [...table.rows[0].cells];
    this.rows = [...this.body.rows].map((row) => ({ row, words: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase() }));
    this.matching = this.rows;
    this.filter = make("input", { type: "search", placeholder: "Filter by words in any column", ariaLabel: "Filter the rows", oninput: () => this.show() });
    this.status = make("output");
    this.headers.forEach((header, column) => {
      header.replaceChildren(make("button", { type: "button", textContent: header.textContent, title: "Sort by this column", onclick: () => this.sortBy(column) }));
    });
    if (box.classList.contains("long")) {
      const controls = make("div", { className: "controls" });
      controls.append(this.filter, this.status);
      box.before(controls);
      box.addEventListener("scroll", () => {
        if (box.scrollTop + 2 * box.clientHeight > box.scrollHeight) this.showMore();
      });
    }
    this.show();
  }

  /** @param {number} column */
  sortBy(column) {
    const header = this.headers[column];
    const isNumber = header.classList.contains("number");
    const current = header.getAttribute("aria-sort");
    const ascending = current ? current === "descending" : !isNumber;
    this.headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const collator = new Intl.Collator("en", { numeric: true });
    const keyed = this.rows.map((entry) => {
      const cell = entry.row.cells[column];
      return { entry, absent: cell.classList.contains("absent"), value: Number(cell.dataset.sort), text: cell.textContent ?? "" };
    });
    keyed.sort((a, b) => {
      // A missing value is not a small one, so it goes last in both directions.
      if (a.absent || b.absent) return Number(a.absent) - Number(b.absent);
      return (ascending ? 1 : -1) * (isNumber ? a.value - b.value : collator.compare(a.text, b.text));
    });
    this.rows = keyed.map(({ entry }) => entry);
    this.show();
  }

  /** Starts again from the top, with the rows that have every word of the filter, in any column and any case. */
  show() {
    const wanted = this.filter.value.toLowerCase().split(/\s+/);
    this.matching = this.rows.filter(({ words }) => wanted.every((word) => words.includes(word)));
    this.status.textContent = `${this.matching.length.toLocaleString("en")} of ${this.rows.length.toLocaleString("en")} rows`;
    this.body.replaceChildren();
    this.showMore();
    this.box.scrollTop = 0;
  }

  showMore() {
    const shown = this.body.rows.length;
    this.body.append(...this.matching.slice(shown, shown + rowsAtATime).map(({ row }) => row));
  }
}

for (const table of document.querySelectorAll("table")) {
  if (table.parentElement?.matches(".table") && table.tBodies[0].rows.length > 1) new Table(table.parentElement, table);
}
