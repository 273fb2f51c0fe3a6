// Sorts any table that has a data-table name by the heading that was clicked, and keeps that order when the table is
// drawn again. A cell sorts by its data-sort number, or as text in a text column. Cells with neither go last.
(() => {
  const chosen = new Map();

  function apply(table) {
    const choice = chosen.get(table.dataset.table);
    const heads = [...table.tHead.rows[0].cells];
    const column = heads.findIndex((head) => head.dataset.column === choice?.column);
    if (column < 0) return;
    heads.forEach((head, index) => {
      const order = index === column ? (choice.sign > 0 ? "ascending" : "descending") : "none";
      if (head.getAttribute("aria-sort") !== order) head.setAttribute("aria-sort", order);
    });
    const asText = heads[column].classList.contains("text");
    const rows = [...table.tBodies[0].rows];
    const sorted = [...rows].sort((first, second) => {
      const [a, b] = [first.cells[column], second.cells[column]];
      if (asText) return choice.sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
      const [x, y] = [parseFloat(a.dataset.sort), parseFloat(b.dataset.sort)];
      return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : choice.sign * (x - y);
    });
    if (sorted.some((row, index) => row !== rows[index])) table.tBodies[0].append(...sorted);
  }

  document.addEventListener("click", (event) => {
    const head = event.target.closest?.("table[data-table] th[data-column]");
    if (!head) return;
    const table = head.closest("table");
    const before = chosen.get(table.dataset.table);
    const first = head.classList.contains("number") ? -1 : 1;
    const sign = before?.column === head.dataset.column ? -before.sign : first;
    chosen.set(table.dataset.table, { column: head.dataset.column, sign });
    apply(table);
  });

  new MutationObserver(() => {
    if (chosen.size) document.querySelectorAll("table[data-table]").forEach(apply);
  }).observe(document.documentElement, { childList: true, subtree: true, characterData: true });
})();
