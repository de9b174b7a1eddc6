// @ts-check
"use strict";

// Moves through the layer graph: by a click on a row, the overview or the layer table, by key, by link, or by rank of time.

class LayerGraph {
  /** @param {HTMLElement} list the scrolling box that holds a row for each layer */
  constructor(list) {
    this.list = list;
    this.nodes = [...list.querySelectorAll("div")].filter((node) => node.matches(".node"));
    this.ranked = this.nodes.filter((node) => node.dataset.ms).sort((a, b) => Number(b.dataset.ms) - Number(a.dataset.ms));
    this.selected = this.ranked[0] ?? this.nodes[0];
    this.details = make("dl");
    this.rank = make("output");
    this.addInspector();
    this.addOverview();
    this.listen();
    this.select(this.selected, true);
  }

  addInspector() {
    const inspector = make("aside", { className: "inspector", ariaLabel: "The selected layer" });
    if (this.ranked.length > 1) {
      const controls = make("div", { className: "controls" });
      /** @type {(textContent: string, by: number) => HTMLButtonElement} */
      const step = (textContent, by) =>
        make("button", { type: "button", textContent, onclick: () => this.select(this.ranked[this.ranked.indexOf(this.selected) + by], true) });
      controls.append(step("Slower", -1), step("Next slowest", 1), this.rank);
      inspector.append(controls);
    }
    inspector.append(this.details);
    this.list.after(inspector);
  }

  addOverview() {
    const overview = this.list.closest("figure")?.querySelector(".plot > svg");
    if (!(overview instanceof SVGSVGElement)) return;
    const viewport = document.createElementNS("http://www.w3.org/2000/svg", "rect");
    viewport.setAttribute("class", "viewport");
    viewport.setAttribute("height", "100%");
    overview.append(viewport);
    overview.classList.add("clickable");
    overview.nextElementSibling?.prepend("Click the chart to go there · ");
    const follow = () => {
      viewport.setAttribute("x", `${(100 * this.list.scrollTop) / this.list.scrollHeight}%`);
      viewport.setAttribute("width", `${(100 * this.list.clientHeight) / this.list.scrollHeight}%`);
    };
    this.list.addEventListener("scroll", follow);
    follow();
    overview.addEventListener("click", (event) => {
      // A pixel holds several layers, and the one that was aimed at is the slowest near it.
      const box = overview.getBoundingClientRect();
      /** @type {(pixels: number) => number} */
      const rowAt = (pixels) => Math.max(Math.floor(((event.clientX + pixels - box.left) / box.width) * this.nodes.length), 0);
      const near = new Set(this.nodes.slice(rowAt(-3), rowAt(3) + 1));
      this.select(this.ranked.find((node) => near.has(node)), true);
    });
  }

  listen() {
    this.list.addEventListener("click", ({ target }) => this.select(this.nodes.find((node) => target instanceof Node && node.contains(target)), false));
    this.list.addEventListener("keydown", (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!by) return;
      event.preventDefault();
      this.select(this.nodes[this.nodes.indexOf(this.selected) + by], true);
    });
    document.addEventListener("click", (event) => {
      const link = event.target instanceof Element ? event.target.closest('a[href^="#layer-"]') : null;
      if (!link) return;
      event.preventDefault();
      this.select(document.getElementById(link.getAttribute("href")?.slice(1) ?? ""), true);
      this.list.scrollIntoView({ block: "center" });
    });
  }

  /**
   * @param {HTMLElement | null | undefined} wanted nothing changes without one
   * @param {boolean} centre whether to scroll it to the middle
   */
  select(wanted, centre) {
    if (!(wanted instanceof HTMLDivElement)) return;
    this.selected.removeAttribute("aria-selected");
    this.list.querySelectorAll(".neighbour").forEach((node) => node.classList.remove("neighbour"));
    this.selected = wanted;
    wanted.setAttribute("aria-selected", "true");
    this.list.setAttribute("aria-activedescendant", wanted.id);
    if (centre) this.list.scrollTop = wanted.offsetTop - (this.list.clientHeight - wanted.offsetHeight) / 2;
    const rank = this.ranked.indexOf(wanted) + 1;
    this.rank.textContent = rank ? `${rank.toLocaleString("en")} of ${this.ranked.length.toLocaleString("en")}` : "";
    this.describe(wanted);
  }

  /** @param {HTMLElement} node */
  describe(node) {
    const { ms, about, tactic, nodes, before, after, beforeCount, afterCount } = node.dataset;
    this.details.replaceChildren();
    /** @type {(term: string, content: (string | Node | null | undefined)[]) => void} */
    const add = (term, content) => {
      const definition = make("dd");
      for (const item of content) if (item) definition.append(item);
      if (definition.hasChildNodes()) this.details.append(make("dt", { textContent: term }), definition);
    };
    add(node.id.replace("layer-", "Layer "), [make("code", { textContent: nameOf(node) })]);
    add("Time", [ms ? node.querySelector("b")?.textContent : "not measured"]);
    add("Kind", [about]);
    add("Reads from", this.neighbours(before, Number(beforeCount)));
    add("Feeds", this.neighbours(after, Number(afterCount)));
    add("Tactic", [tactic]);
    add("First ONNX nodes", [nodes]);
  }

  /**
   * @param {string | undefined} listed ids, separated by spaces
   * @param {number} total how many there are, listed or not
   * @returns {HTMLElement[]}
   */
  neighbours(listed, total) {
    const entries = (listed ? listed.split(" ") : []).map((id) => {
      const node = document.getElementById(`layer-${id}`);
      if (!node) return make("div", { textContent: `${id}, outside the graph` });
      node.classList.add("neighbour");
      return make("button", { type: "button", textContent: `${id} ${nameOf(node)}`, title: nameOf(node), onclick: () => this.select(node, true) });
    });
    if (total > entries.length) entries.push(make("div", { textContent: `and ${total - entries.length} more` }));
    return entries;
  }
}

/** @param {HTMLElement} node */
function nameOf(node) {
  return node.querySelector("code")?.textContent ?? "";
}

for (const list of document.querySelectorAll(".graph > .rows")) {
  if (list instanceof HTMLElement) new LayerGraph(list);
}
