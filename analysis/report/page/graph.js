// @ts-check
"use strict";

// Selects a layer in the graph: by a click on its row, the overview chart or a link, by key, or by rank of time.
// It uses createElement and partOfTotal from table.js, with which it shares one script element.

/** A pixel of the overview can hold several layers, so a click selects the slowest within this many pixels. */
const clickTolerancePx = 3;

/** @type {Record<string, number | undefined>} */
const rowStepOfKey = { ArrowDown: 1, ArrowUp: -1 };

/** @param {HTMLElement} node */
function layerName(node) {
  return node.querySelector("code")?.textContent ?? "";
}

/** @param {HTMLElement} node */
function layerTime(node) {
  return node.dataset.ms ? node.querySelector("b")?.textContent : "not measured";
}

class LayerGraph {
  /** @param {HTMLElement} list the scrolling box that holds a row for each layer */
  constructor(list) {
    this.list = list;
    this.nodes = [...list.querySelectorAll("div")].filter((element) => element.matches(".node"));
    this.slowestFirst = this.nodes.filter((node) => node.dataset.ms);
    this.slowestFirst.sort((a, b) => Number(b.dataset.ms) - Number(a.dataset.ms));
    this.selected = this.slowestFirst[0] ?? this.nodes[0];
    this.details = createElement("dl");
    this.rank = createElement("output");

    this.addInspector();
    this.connectOverview();
    list.addEventListener("click", (event) => this.onRowClick(event));
    list.addEventListener("keydown", (event) => this.onKey(event));
    document.addEventListener("click", (event) => this.onLinkClick(event));
    this.goTo(this.selected);
  }

  addInspector() {
    const inspector = createElement("aside", { className: "inspector", ariaLabel: "The selected layer" });
    if (this.slowestFirst.length > 1) {
      const controls = createElement("div", { className: "controls" });
      controls.append(this.rankButton("Previous", -1), this.rankButton("Next slowest", 1), this.rank);
      inspector.append(controls);
    }
    inspector.append(this.details);
    this.list.after(inspector);
  }

  /**
   * @param {string} label
   * @param {number} step how far it moves in the ranking by time
   */
  rankButton(label, step) {
    return createElement("button", {
      type: "button",
      textContent: label,
      onclick: () => this.goTo(this.slowestFirst[this.slowestFirst.indexOf(this.selected) + step]),
    });
  }

  /** Marks the visible rows in the overview chart, and makes that clickable. An engine without times has none. */
  connectOverview() {
    const overview = this.list.closest("figure")?.querySelector(".chart > svg");
    if (!(overview instanceof SVGSVGElement)) {
      return;
    }
    const viewport = document.createElementNS("http://www.w3.org/2000/svg", "rect");
    viewport.setAttribute("class", "viewport");
    viewport.setAttribute("height", "100%");
    overview.append(viewport);
    this.moveViewport(viewport);
    this.list.addEventListener("scroll", () => this.moveViewport(viewport));

    overview.classList.add("clickable");
    overview.nextElementSibling?.prepend("Click to jump to a layer · ");
    overview.addEventListener("click", (event) => this.onOverviewClick(event, overview));
  }

  /** @param {SVGRectElement} viewport */
  moveViewport(viewport) {
    const { scrollTop, scrollHeight, clientHeight } = this.list;
    viewport.setAttribute("x", `${(100 * scrollTop) / scrollHeight}%`);
    viewport.setAttribute("width", `${(100 * clientHeight) / scrollHeight}%`);
  }

  /**
   * @param {MouseEvent} event
   * @param {SVGSVGElement} overview
   */
  onOverviewClick(event, overview) {
    const box = overview.getBoundingClientRect();
    const rowsPerPx = this.nodes.length / box.width;
    const x = event.clientX - box.left;
    const firstRow = Math.max(Math.floor((x - clickTolerancePx) * rowsPerPx), 0);
    const lastRow = Math.max(Math.floor((x + clickTolerancePx) * rowsPerPx), 0);
    const nearby = new Set(this.nodes.slice(firstRow, lastRow + 1));
    this.goTo(this.slowestFirst.find((node) => nearby.has(node)));
  }

  /** @param {MouseEvent} event */
  onRowClick(event) {
    const node = event.target instanceof Element && event.target.closest(".node");
    if (node instanceof HTMLDivElement) {
      this.select(node);
    }
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = rowStepOfKey[event.key];
    if (step) {
      event.preventDefault();
      this.goTo(this.nodes[this.nodes.indexOf(this.selected) + step]);
    }
  }

  /** @param {MouseEvent} event any click on the page, since the links are in the layer table */
  onLinkClick(event) {
    const link = event.target instanceof Element && event.target.closest('a[href^="#layer-"]');
    if (link instanceof HTMLAnchorElement) {
      event.preventDefault();
      this.goTo(document.getElementById(link.hash.slice(1)));
      this.list.scrollIntoView({ block: "center" });
    }
  }

  /**
   * Selects a layer, and scrolls it to the middle of the list.
   * @param {HTMLElement | null | undefined} node nothing changes without one
   */
  goTo(node) {
    if (node instanceof HTMLDivElement) {
      this.select(node);
      this.list.scrollTop = node.offsetTop - (this.list.clientHeight - node.offsetHeight) / 2;
    }
  }

  /** @param {HTMLDivElement} node */
  select(node) {
    this.selected.removeAttribute("aria-selected");
    for (const neighbour of this.list.querySelectorAll(".neighbour")) {
      neighbour.classList.remove("neighbour");
    }
    this.selected = node;
    node.setAttribute("aria-selected", "true");
    this.list.setAttribute("aria-activedescendant", node.id);

    const rank = this.slowestFirst.indexOf(node) + 1;
    this.rank.textContent = rank > 0 ? partOfTotal(rank, this.slowestFirst.length) : "";
    this.showDetails(node);
  }

  /** @param {HTMLElement} node */
  showDetails(node) {
    const data = node.dataset;
    this.details.replaceChildren();
    this.addDetail(node.id.replace("layer-", "Layer "), createElement("code", { textContent: layerName(node) }));
    this.addDetail("Time", layerTime(node));
    this.addDetail("Type", data.about);
    this.addDetail("Inputs from", ...this.listNeighbours(data.before, Number(data.beforeCount)));
    this.addDetail("Outputs to", ...this.listNeighbours(data.after, Number(data.afterCount)));
    this.addDetail("Tactic", data.tactic);
    this.addDetail("First ONNX nodes", data.nodes);
  }

  /**
   * Adds nothing if there is no content.
   * @param {string} label
   * @param {(string | Node | null | undefined)[]} content
   */
  addDetail(label, ...content) {
    const definition = createElement("dd");
    for (const item of content) {
      if (item) {
        definition.append(item);
      }
    }
    if (definition.hasChildNodes()) {
      this.details.append(createElement("dt", { textContent: label }), definition);
    }
  }

  /**
   * @param {string | undefined} ids the first neighbours, separated by spaces
   * @param {number} total how many there are, listed or not
   * @returns {HTMLElement[]}
   */
  listNeighbours(ids, total) {
    const listed = ids ? ids.split(" ") : [];
    const entries = listed.map((id) => this.markNeighbour(id));
    if (total > listed.length) {
      entries.push(createElement("div", { textContent: `and ${total - listed.length} more` }));
    }
    return entries;
  }

  /**
   * Highlights a neighbour's row.
   * @param {string} id
   * @returns {HTMLElement} its entry in the inspector
   */
  markNeighbour(id) {
    const node = document.getElementById(`layer-${id}`);
    if (!node) {
      return createElement("div", { textContent: `${id} (not in the graph)` });
    }
    node.classList.add("neighbour");
    return createElement("button", {
      type: "button",
      textContent: `${id} ${layerName(node)}`,
      title: layerName(node),
      onclick: () => this.goTo(node),
    });
  }
}

for (const list of document.querySelectorAll(".graph > .rows")) {
  if (list instanceof HTMLElement) {
    new LayerGraph(list);
  }
}
