// @ts-check
"use strict";

// Sorts any table by a column, and filters a long one. Text from users' files only ever passes through textContent.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function createElement(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

/**
 * Writes "12 of 1,300".
 * @param {number} part
 * @param {number} total
 */
function partOfTotal(part, total) {
  return `${part.toLocaleString("en")} of ${total.toLocaleString("en")}`;
}

/** Laying out thousands of rows takes seconds, so a long table gets this many at a time, as it is scrolled. */
const rowsPerBatch = 100;

/** Puts conv9 before conv10. */
const collator = new Intl.Collator("en", { numeric: true });

/**
 * @typedef {object} Row
 * @property {HTMLTableRowElement} element
 * @property {string} searchText the text of all its cells, in lower case
 */

/**
 * @param {HTMLTableRowElement} element
 * @returns {Row}
 */
function readRow(element) {
  const texts = [...element.cells].map((cell) => cell.textContent);
  return { element, searchText: texts.join(" ").toLowerCase() };
}

/**
 * Reads a cell once, since a sort compares it many times.
 * @param {Row} row
 * @param {number} column
 */
function sortKey(row, column) {
  const cell = row.element.cells[column];
  return {
    row,
    isAbsent: cell.classList.contains("absent"),
    value: Number(cell.dataset.sort),
    text: cell.textContent ?? "",
  };
}

class Table {
  /**
   * @param {HTMLElement} scroller the element around the table that scrolls
   * @param {HTMLTableElement} table
   */
  constructor(scroller, table) {
    this.scroller = scroller;
    this.body = table.tBodies[0];
    this.headers = [...table.rows[0].cells];
    this.rows = [...this.body.rows].map(readRow);
    this.matchingRows = this.rows;
    this.filter = createElement("input", {
      type: "search",
      placeholder: "Filter by words in any column",
      ariaLabel: "Filter the rows",
      oninput: () => this.refresh(),
    });
    this.status = createElement("output");

    this.addSortButtons();
    if (scroller.classList.contains("long")) {
      this.addFilter();
      scroller.addEventListener("scroll", () => this.appendBatchIfNearEnd());
    }
    this.refresh();
  }

  addSortButtons() {
    for (const [column, header] of this.headers.entries()) {
      const button = createElement("button", {
        type: "button",
        textContent: header.textContent,
        title: "Sort by this column",
        onclick: () => this.sortBy(column),
      });
      header.replaceChildren(button);
    }
  }

  addFilter() {
    const controls = createElement("div", { className: "controls" });
    controls.append(this.filter, this.status);
    this.scroller.before(controls);
  }

  /**
   * Numbers start with the largest, and text with A. Each further click reverses the order.
   * @param {number} column
   */
  sortBy(column) {
    const header = this.headers[column];
    const isNumeric = header.classList.contains("number");
    const currentOrder = header.getAttribute("aria-sort");
    const isAscending = currentOrder ? currentOrder === "descending" : !isNumeric;
    for (const other of this.headers) {
      other.removeAttribute("aria-sort");
    }
    header.setAttribute("aria-sort", isAscending ? "ascending" : "descending");

    const keys = this.rows.map((row) => sortKey(row, column));
    keys.sort((a, b) => {
      // A missing value is not a small one, so it goes last in both directions.
      if (a.isAbsent || b.isAbsent) {
        return Number(a.isAbsent) - Number(b.isAbsent);
      }
      const order = isNumeric ? a.value - b.value : collator.compare(a.text, b.text);
      return isAscending ? order : -order;
    });
    this.rows = keys.map((key) => key.row);
    this.refresh();
  }

  /** Starts again from the top, with the rows that have every word of the filter, in any column and any case. */
  refresh() {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    this.matchingRows = this.rows.filter((row) => words.every((word) => row.searchText.includes(word)));
    this.status.textContent = `${partOfTotal(this.matchingRows.length, this.rows.length)} rows`;
    this.body.replaceChildren();
    this.appendBatch();
    this.scroller.scrollTop = 0;
  }

  appendBatchIfNearEnd() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    const heightBelowView = scrollHeight - scrollTop - clientHeight;
    if (heightBelowView < clientHeight) {
      this.appendBatch();
    }
  }

  appendBatch() {
    const shown = this.body.rows.length;
    const batch = this.matchingRows.slice(shown, shown + rowsPerBatch);
    this.body.append(...batch.map((row) => row.element));
  }
}

for (const table of document.querySelectorAll("table")) {
  const scroller = table.parentElement;
  // A table in the notes has no such parent, and stays as it was written.
  if (scroller?.matches(".table") && table.tBodies[0].rows.length > 1) {
    new Table(scroller, table);
  }
}
