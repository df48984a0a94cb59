// Says so above any table that is wider than the screen, and shrinks it to the paper in print.
(() => {
  const PAPER = 660;  // pixels across a sheet of A4 or Letter, within its margins
  document.querySelectorAll("table").forEach((table) => {
    const note = Object.assign(document.createElement("span"), { className: "controls scrolls" });
    note.textContent = "Scroll the table sideways for more columns →";
    table.before(note);
    new ResizeObserver(() => { note.hidden = table.scrollWidth <= table.clientWidth + 1; }).observe(table);
    table.classList.add("narrowest");
    table.style.setProperty("--fit", Math.min(1, PAPER / table.offsetWidth));
    table.classList.remove("narrowest");
  });
})();
