
// Start-up: the table first; a chart is drawn only when it comes into view.

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}

function startTable(data) {
  const card = document.getElementById("case-table");
  if (!card) return;
  const table = new CaseTable(card, data);
  for (const link of document.querySelectorAll("[data-filter]")) {
    link.addEventListener("click", () => table.only(JSON.parse(link.dataset.filter)));
  }
}

function startCharts(data) {
  for (const card of document.querySelectorAll("[data-views]")) {
    const explorer = new Explorer(card, data.views[card.dataset.views]);
    addEventListener("beforeprint", () => explorer.print(["speed", "curves", "links"].includes(card.dataset.views)));
    for (const link of document.querySelectorAll(`[data-show][href="#${card.id}"]`)) {
      link.addEventListener("click", () => explorer.follow(...JSON.parse(link.dataset.show)));
    }
  }
}

function openFailuresOnPaper() {
  addEventListener("beforeprint", () => {
    const closed = [...document.querySelectorAll("details.group:not([open])")];
    closed.forEach((group) => (group.open = true));
    addEventListener("afterprint", () => closed.forEach((group) => (group.open = false)), { once: true });
  });
}

document.querySelectorAll(".waiting").forEach((note) => (note.textContent = "Loading…"));
document.querySelectorAll(".command").forEach(withCopyButton);
openFailuresOnPaper();
const data = JSON.parse(await unpack("data"));
startTable(data);
startCharts(data);
document.body.dataset.ready = "";
