
// The table of all cases: it filters, sorts and shows a page at a time.

const PAGE_ROWS = 25;
const FILTERS = { status: "statuses", outcome: "outcomes", suite: "suites", target: "backends", collective: "collectives", ranks: "rank counts", bytes: "sizes" };
const NARROWING = [...Object.keys(FILTERS), "group"];
const COPIED_MS = 2000;
const SEARCHED = ["case_id", "suite", "target", "collective", "setting", "status", "reason", "known", "outcome"];
// A size in a search is one term, so that "1 MiB" does not find every 1 in every MiB.
const SEARCH_TERM = /(\d[\d.,]*)\s*([kmgt]i)?b\b|(\d+)\s*ranks?\b|\S+/g;
const TIMERS = { python: "includes a Python call", native: "timed in native code", tool: "as another tool printed it" };
const COLLATOR = new Intl.Collator("en", { numeric: true });

const tag = ({ words, tone }) => element("span", { class: `tag ${tone}` }, words);

function withCopyButton(block) {
  const command = block.textContent;
  const click = async ({ currentTarget }) => {
    await navigator.clipboard.writeText(command);
    currentTarget.textContent = "Copied";
    setTimeout(() => (currentTarget.textContent = "Copy"), COPIED_MS);
  };
  if (navigator.clipboard) block.append(element("button", { click }, "Copy"));
  return block;
}

class CaseTable {
  constructor(card, { cases, symbols, tones, old }) {
    this.old = old;
    this.cases = cases;
    this.badge = (kind) => element("span", { class: `badge ${tones[kind] ?? "bad"}` }, `${symbols[kind] ?? ""} ${kind}`);
    this.columns = this.columnsToShow();
    this.order = [...cases.status.places.keys()];
    this.wanted = {};
    this.search = element("input", { type: "search", placeholder: "Search", "aria-label": "Search", input: () => this.filter() });
    this.pickers = Object.keys(FILTERS).filter((name) => cases[name].values.length > 1).map((name) => this.picker(name));
    this.clear = element("button", { click: () => this.only({}) }, "Clear");
    this.heads = this.columns.map(({ title, number }, place) =>
      element("th", { class: number ? "number" : "" }, element("button", { click: () => this.sort(place) }, title)));
    this.body = element("tbody");
    this.extent = element("span", { class: "note", role: "status" });
    this.turners = [["Previous", -1], ["Next", 1]].map(([words, step]) => element("button", { click: () => this.turn(step) }, words));
    card.replaceChildren(
      element("div", { class: "controls" }, this.search, ...this.pickers.map(({ select }) => select), this.clear),
      element("div", { class: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...this.heads)), this.body)),
      element("div", { class: "pager" }, this.extent, ...this.turners),
    );
    this.restore();
  }

  restore() {
    const [sorted, page] = [recalled("sort") ?? "", Number(recalled("page"))];
    const find = (name) => [name, this.cases[name].values.find((value) => String(value) === recalled(name))];
    const wanted = NARROWING.map(find).filter(([, value]) => value !== undefined);
    const place = this.columns.findIndex(({ name }) => name === sorted.replace(/^-/, ""));
    if (place >= 0) this.orderBy(place, sorted.startsWith("-") ? -1 : 1);
    this.only(Object.fromEntries(wanted), recalled("search") ?? "");
    if (Number.isInteger(page) && page > 1 && (page - 1) * PAGE_ROWS < this.rows.length) this.turnTo(page - 1);
  }

  columnsToShow() {
    const measured = (words) => (value, row) => element("span", { class: row.oversubscribed ? "aside" : "" }, known(value, words));
    const change = (_, row) => known(row.outcome, (outcome) => element("span", {}, known(row.change, signedPercent), " ", this.badge(outcome)));
    return [
      { name: "status", title: "Status", cell: this.badge },
      { name: "suite", title: "Suite" },
      { name: "target", title: "Backend" },
      { name: "collective", title: "Collective" },
      { name: "setting", title: "Setting", cell: (setting, row) => element("span", {}, setting, " ", ...row.marks.map(tag)) },
      { name: "ranks", title: "Ranks", number: true },
      { name: "bytes", title: "Size", number: true, cell: (bytes) => known(bytes, size) },
      { name: "time_us", title: "Time", number: true, cell: measured(duration) },
      { name: "busbw_gb_s", title: "Bus GB/s", number: true, cell: measured(figure) },
      ...(this.cases.outcome.values.some(Boolean) ? [{ name: "change", title: `Against ${this.old}`, number: true, cell: change }] : []),
    ];
  }

  picker(name) {
    const values = this.cases[name].values.filter((value) => value != null && value !== "").sort(COLLATOR.compare);
    const select = dropDown(`Filter ${FILTERS[name]}`, [`All ${FILTERS[name]}`, ...values.map(name === "bytes" ? size : String)], (place) => {
      if (place) this.wanted[name] = values[place - 1];
      else delete this.wanted[name];
      this.filter();
    });
    return { name, values, select };
  }

  only(wanted, search = "") {
    this.wanted = wanted;
    this.search.value = search;
    for (const { name, values, select } of this.pickers) select.selectedIndex = values.indexOf(wanted[name]) + 1;
    this.filter();
  }

  // A test runs once for each distinct value of a column, not once for each row.
  matcher(name, test) {
    const { values, places } = this.cases[name];
    const passes = values.map(test);
    return (row) => passes[places[row]];
  }

  searcher([word, amount, prefix = "", ranks]) {
    if (ranks) return this.matcher("ranks", (value) => value === Number(ranks));
    const shownSize = (bytes) => known(bytes, size).toLowerCase();
    const isSize = this.matcher("bytes", (bytes) => (amount ? shownSize(bytes) === `${amount} ${prefix}b` : shownSize(bytes).includes(word)));
    const holdsWord = (text) => text?.toLowerCase().includes(word);
    const columns = (amount ? ["case_id"] : SEARCHED).map((name) => this.matcher(name, holdsWord));
    if (!amount) columns.push(this.matcher("marks", (marks) => marks.some(({ words }) => holdsWord(words))));
    return (row) => isSize(row) || columns.some((holds) => holds(row));
  }

  filter() {
    const tests = Object.entries(this.wanted).map(([name, wanted]) => this.matcher(name, (value) => value === wanted));
    for (const term of this.search.value.toLowerCase().matchAll(SEARCH_TERM)) tests.push(this.searcher(term));
    this.rows = this.order.filter((row) => tests.every((test) => test(row)));
    this.clear.hidden = !tests.length;
    this.turnTo(0);
  }

  sort(place) {
    this.orderBy(place, this.sorted === this.columns[place].name ? -1 : 1);
    this.filter();
  }

  orderBy(place, sign) {
    const { name } = this.columns[place];
    this.sorted = sign > 0 ? name : `-${name}`;
    this.heads.forEach((head) => head.removeAttribute("aria-sort"));
    this.heads[place].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const { values, places } = this.cases[name];
    const compare = this.columns[place].number ? (a, b) => a - b : COLLATOR.compare;
    // Empty cells go last in either direction.
    const order = (a, b) => (a == null || b == null ? (a == null) - (b == null) : a === b ? 0 : sign * compare(a, b));
    this.order.sort((a, b) => order(values[places[a]], values[places[b]]));
  }

  turn(step) {
    const page = this.page + step;
    if (page >= 0 && page * PAGE_ROWS < this.rows.length) this.turnTo(page);
  }

  turnTo(page) {
    this.page = page;
    const first = page * PAGE_ROWS;
    const [total, last] = [this.rows.length, Math.min(this.rows.length, first + PAGE_ROWS)];
    this.body.replaceChildren(...this.rows.slice(first, last).map((row) => this.line(row)));
    // A button that is really disabled would lose the keyboard's focus.
    [first === 0, last === total].forEach((isEnd, place) => this.turners[place].setAttribute("aria-disabled", isEnd));
    const filtered = this.clear.hidden ? "" : `, filtered from ${WHOLE.format(this.order.length)}`;
    const extent = total ? `Cases ${WHOLE.format(first + 1)} to ${WHOLE.format(last)} of ${WHOLE.format(total)}${filtered}` : "No case matches";
    this.extent.textContent = `${extent}. Every row is in cases.csv.`;
    const narrowed = Object.fromEntries(NARROWING.map((name) => [name, this.wanted[name]]));
    remember({ ...narrowed, search: this.search.value || null, sort: this.sorted, page: page ? page + 1 : null });
  }

  line(number) {
    const row = Object.fromEntries(Object.entries(this.cases).map(([name, { values, places }]) => [name, values[places[number]]]));
    const cells = this.columns.map(({ name, number, cell }) => element("td", { class: number ? "number" : "" }, cell ? cell(row[name], row) : row[name]));
    const toggle = () => {
      const open = line.getAttribute("aria-expanded") === "true";
      line.setAttribute("aria-expanded", !open);
      if (open) line.nextSibling.remove();
      else line.after(element("tr", { class: "facts" }, element("td", { colspan: cells.length }, this.facts(row))));
    };
    const keydown = (event) => event.key === "Enter" && toggle();
    const line = element("tr", { class: "case", tabindex: 0, "aria-expanded": false, click: toggle, keydown }, ...cells);
    return line;
  }

  facts(row) {
    const failed = row.failure_rate ? `, of which ${figure(100 * row.failure_rate)}% failed` : "";
    const interval = known(row.change_low, (low) => `change from ${signedPercent(low)} to ${signedPercent(row.change_high)}`);
    const facts = {
      Reason: row.reason,
      "Accepted because": row.known,
      Blamed: row.blamed,
      "Wrong elements": row.wrong && WHOLE.format(row.wrong),
      "Checked iterations": row.iterations && WHOLE.format(row.iterations) + failed,
      "Checked calls": row.checked_share && `${figure(100 * row.checked_share)}% of all, the timed ones included`,
      "Worst error": row.worst_error && String(row.worst_error),
      Emulated: row.emulated,
      Time: row.time_us && [duration(row.time_us), TIMERS[row.timer], row.oversubscribed && "more ranks than cores or GPUs, so not a speed claim"].filter(Boolean).join("; "),
      "Algorithm bandwidth": row.algbw_gb_s && `${figure(row.algbw_gb_s)} GB/s`,
      [`In ${this.old}`]: [known(row.old_time_us, duration), interval, row.outcome_reason].filter(Boolean).join("; "),
      "Case id": row.case_id,
      Log: row.log && (row.link ? element("a", { href: row.link }, row.log) : `${row.log} is empty, or not in this folder`),
      "Launcher's log": row.launcher_link && element("a", { href: row.launcher_link }, "launcher.log"),
      Rerun: row.rerun && withCopyButton(element("pre", { class: "command" }, row.rerun)),
    };
    const given = Object.entries(facts).filter(([, fact]) => fact);
    return element("dl", {}, ...given.flatMap(([name, fact]) => [element("dt", {}, name), element("dd", {}, fact)]));
  }
}
