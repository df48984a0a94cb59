// Saves each table as CSV and each figure as SVG, from what the page already holds.
(() => {
  const NUMBER = "-?(?:\\d[\\d,]*(?:\\.\\d+)?(?:e[-+]?\\d+)?|inf)";
  const whole = (pattern) => new RegExp(`^${pattern}$`), isNumber = whole(NUMBER);
  const span = whole(`(${NUMBER}) to (${NUMBER})`);
  const withSpan = whole(`(${NUMBER}) \\((${NUMBER}) to (${NUMBER})\\)`);

  // An interval's ends get columns of their own, so that they stay numbers.
  function columns(cells) {
    const texts = cells.map((cell) => cell.textContent), head = texts[0];
    const isFigure = (at) => cells[at].tagName === "TD";
    const has = (pattern) => texts.some((text, at) => isFigure(at) && pattern.test(text));
    const ends = [`${head}, low`, `${head}, high`];
    const [pattern, heads] =
      has(withSpan) ? [withSpan, [head, ...ends]] : has(span) ? [span, ends] : [null, [head]];
    const bare = (text) => isNumber.test(text) ? text.replaceAll(",", "") : text;
    return texts.map((text, at) => {
      if (!isFigure(at)) return at ? [text] : heads;
      const parts = pattern?.exec(text)?.slice(1) ?? [text];
      return heads.map((_, part) => bare(parts[part] ?? ""));
    });
  }
  function field(text) {
    // A spreadsheet would run such text as a formula.
    if (/^\s*[=+\-@]|^[\t\r]/.test(text) && !/^-\d+(\.\d+)?(e[-+]?\d+)?$/.test(text)) text = `'${text}`;
    return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }
  function csv(table) {
    const rows = [...table.rows];
    const parts = [...rows[0].cells].map((_, at) => columns(rows.map((row) => row.cells[at])));
    const lines = rows.map((_, at) => parts.flatMap((part) => part[at]).map(field).join(","));
    return "data:text/csv;charset=utf-8," + encodeURIComponent(`\ufeff${lines.join("\r\n")}\r\n`);
  }
  // The page's own name keeps the downloads of several reports apart.
  const page = location.pathname.match(/([\w-]+)\.html?$/)?.[1] ?? "report";
  function offer(element, label, name, content) {
    const link = Object.assign(document.createElement("a"), { href: "#", download: `${page}-${name}` });
    link.className = "controls download";
    link.textContent = label;
    link.onclick = link.oncontextmenu = () => { link.href = content(); };
    element.after(link);
  }
  document.querySelectorAll("table").forEach((table, at) =>
    offer(table, "Download table (CSV)", `table-${at + 1}.csv`, () => csv(table)));
  document.querySelectorAll("figure img").forEach((image) => {
    const name = image.alt.toLowerCase().replaceAll("'", "").replace(/\W+/g, "-").replace(/-$/, "");
    offer(image, "Download figure (SVG)", `${name}.svg`, () => image.src);
  });
})();
