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

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headers = [...table.rows[0].cells];
  const collator = new Intl.Collator("en", { numeric: true });
  headers.forEach((header, column) => {
    const isNumber = header.classList.contains("number");
    const button = make("button", { type: "button", textContent: header.textContent, title: "Sort by this column" });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const current = header.getAttribute("aria-sort");
      const ascending = current ? current === "descending" : !isNumber;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      const entries = rows.map((row) => {
        const cell = row.cells[column];
        return { row, absent: cell.classList.contains("absent"), value: Number(cell.dataset.sort), text: cell.textContent ?? "" };
      });
      entries.sort((a, b) => {
        // A missing value is not a small one, so it goes last in both directions.
        if (a.absent || b.absent) return Number(a.absent) - Number(b.absent);
        return (ascending ? 1 : -1) * (isNumber ? a.value - b.value : collator.compare(a.text, b.text));
      });
      body.replaceChildren(...entries.map((entry) => entry.row));
    });
  });
}

/**
 * A row stays if it has every word that was typed, in any column and any case.
 * @param {HTMLTableElement} table
 */
function makeFilterable(table) {
  const rows = [...table.tBodies[0].rows].map((row) => ({ row, text: [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase() }));
  const input = make("input", { type: "search", placeholder: "Filter by words in any column", ariaLabel: "Filter the rows" });
  const status = make("output");
  const update = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const { row, text } of rows) row.hidden = !words.every((word) => text.includes(word));
    const shown = rows.filter(({ row }) => !row.hidden).length;
    status.textContent = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
  };
  input.addEventListener("input", update);
  update();
  const controls = make("div", { className: "controls" });
  controls.append(input, status);
  table.parentElement?.before(controls);
}

for (const table of document.querySelectorAll("table")) {
  if (!table.matches(".table > table") || table.tBodies[0].rows.length < 2) continue;
  makeSortable(table);
  if (table.matches(".long > table")) makeFilterable(table);
}
