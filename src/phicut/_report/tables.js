// Fits long names and wide tables to a phone and to paper.
(() => {
  // A column's name may break after an underscore, which is better than within a word.
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), named = [];
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (/\S{16}/.test(text.data) && !text.parentElement.closest("pre, script")) named.push(text);
  }
  for (const text of named) {
    text.replaceWith(...text.data.split(/(?<=_)/).flatMap((part) => [part, document.createElement("wbr")]));
  }
  // A figure's interval stays on one line, and a long name gets room for several words.
  for (const cell of document.querySelectorAll("th[scope=row], td")) {
    const text = cell.textContent, parts = /^(\S+ )(\(\S+ to \S+\))$/.exec(text);
    if (parts) {
      cell.replaceChildren(parts[1], Object.assign(document.createElement("span"), { textContent: parts[2] }));
      cell.lastChild.className = "unbroken";
    } else if (text.length > 30) cell.classList.add("long");
    else if (text.length <= 10 && !cell.closest("#explorer")) cell.classList.add("unbroken");
  }

  // A table that is wider than the screen says so, and one that is wider than the paper shrinks.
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
