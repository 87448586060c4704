// Adds searching and sorting. Without it, the page shows every row.
"use strict";

const SHOWN = 10, MOST_NAMED = 25;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Puts a search box before `element`. `update` gets a test for folded texts, or null, and gives the status to show.
function addSearch(element, noun, update) {
  const tools = made("div", { className: "tools" }), status = made("span", { role: "status" });
  const box = made("input", { type: "search", placeholder: `Search ${noun}`, ariaLabel: `Search ${noun}` });
  const refresh = () => {
    const words = folded(box.value).split(/\s+/).filter(Boolean);
    status.textContent = update(words.length ? (text) => words.every((word) => text.includes(word)) : null);
  };
  box.addEventListener("input", refresh);
  tools.append(box, status);
  element.before(tools);
  return { tools, refresh };
}

function addSorting(table, refresh) {
  const body = table.tBodies[0], headings = [...table.tHead.rows[0].cells];
  const { compare } = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    const button = made("button", { textContent: heading.textContent }), numeric = heading.matches(".number");
    const key = ({ cells }) => (numeric ? cells[column].dataset.value : cells[column].textContent);
    heading.replaceChildren(button);
    button.addEventListener("click", () => {
      const ascending = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = ascending ? "ascending" : "descending";
      const order = (a, b) => !a - !b || (ascending ? 1 : -1) * (numeric ? a - b : compare(a, b)); // blanks go last
      body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
      refresh();
    });
  });
}

function addListTools(list) {
  const table = list.querySelector("table"), holder = table?.tBodies[0] ?? list, total = holder.children.length;
  if (total <= SHOWN) return table && addSorting(table, () => {});
  const textOf = (row) => folded([...row.children].map((cell) => cell.textContent).join(" "));
  const texts = new Map([...holder.children].map((row) => [row, textOf(row)]));
  const few = Number(list.dataset.shown ?? SHOWN), toggle = made("button");
  let all = false;
  const { tools, refresh } = addSearch(list, list.dataset.rows, (matches) => {
    let found = 0;
    for (const row of holder.children) row.hidden = (matches && !matches(texts.get(row))) || (++found > few && !all);
    toggle.hidden = found <= few;
    toggle.textContent = all ? "Show fewer" : "Show all";
    const part = all || found <= few ? "" : `First ${few} of `;
    return `${part}${found.toLocaleString("en")} ${matches ? "found" : list.dataset.rows}`;
  });
  toggle.addEventListener("click", () => { all = !all; refresh(); });
  tools.append(toggle);
  if (table) addSorting(table, refresh);
  refresh();
}

function addMapSearch(figure) {
  const map = figure.querySelector(".map"), names = map.querySelector(".names"), usual = [...names.children];
  const dots = [...map.querySelectorAll("circle")].reverse();
  const named = (dot) => {
    const name = made("span", { textContent: dot.textContent });
    name.style.cssText = `--x:${dot.getAttribute("cx")};top:${dot.getAttribute("cy")}`;
    return name;
  };
  addSearch(figure, "the map", (matches) => {
    const found = dots.filter((dot) => dot.classList.toggle("found", !!matches?.(folded(dot.textContent))));
    map.classList.toggle("searched", !!matches);
    names.replaceChildren(...(matches ? found.slice(0, MOST_NAMED).map(named) : usual));
    return matches ? `${found.length} found` : "";
  });
}

document.querySelectorAll("[data-rows]").forEach(addListTools);
document.querySelectorAll("[data-map]").forEach(addMapSearch);

// On paper, nothing can be unfolded.
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open])")];
  for (const answer of closed) answer.open = true;
  addEventListener("afterprint", () => closed.forEach((answer) => (answer.open = false)), { once: true });
});
