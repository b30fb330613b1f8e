// The page reads without this. It adds the filter, and opens what a link points to in any browser.
const filter = document.querySelector(".filter");
const { words, outcome, shown } = filter.elements;
const links = new Map([...document.querySelectorAll(".index a")].map((link) => [link.hash.slice(1), link]));
const gates = [...document.querySelectorAll(".gate")].map((gate) => ({
  gate,
  wasOpen: gate.open,
  link: links.get(gate.querySelector(".target").id),
  checks: [...gate.querySelectorAll(".check")],
}));
const MOST_OPENED = 10;

function apply() {
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (check) =>
    (!outcome.value || outcome.value.split(" ").includes(check.dataset.outcome)) &&
    wanted.every((word) => check.dataset.words.toLowerCase().includes(word));
  const isNarrowed = wanted.length > 0 || outcome.value !== "";
  let count = 0;
  let opened = 0;
  for (const { gate, wasOpen, link, checks } of gates) {
    for (const check of checks) check.hidden = !matches(check);
    const found = checks.filter((check) => !check.hidden).length;
    count += found;
    gate.hidden = !found;
    if (link) link.hidden = !found;
    gate.open = isNarrowed ? found > 0 && ++opened <= MOST_OPENED : wasOpen;
  }
  const total = gates.reduce((sum, { checks }) => sum + checks.length, 0);
  shown.value = isNarrowed ? `${count} of ${total} checks` : "";
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    filter.reset();
    apply();
  }
  for (let node = target; node; node = node.parentElement) if (node.tagName === "DETAILS") node.open = true;
  target.scrollIntoView();
}

filter.hidden = false;
filter.addEventListener("input", apply);
filter.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
