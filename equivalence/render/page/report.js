// Filtering, links, copying and printing. Without this script the page shows everything.
const form = document.getElementById("filter");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const findings = all(".finding");

// Whether a word of the search is "U+0898", or that character itself, and lies in one of a finding's ranges.
function affects(variant, word) {
  const spelled = /^u\+([0-9a-f]{4,6})$/i.exec(word);
  if (!spelled && [...word].length !== 1) return false;
  const point = spelled ? parseInt(spelled[1], 16) : word.codePointAt(0);
  return variant.dataset.codePoints.split(" ").filter(Boolean).some((label) => {
    const ends = label.slice(2).split("-").map((digits) => parseInt(digits, 16));
    return ends[0] <= point && point <= ends.at(-1);
  });
}

// Shows a finding as it is on one of its models.
function show(finding, variant) {
  for (const each of all(".variant", finding)) each.hidden = each !== variant;
  for (const select of all(".tools select", finding)) select.value = variant.dataset.model;
  revealDifferences(variant);
}

// Scrolls each diff sideways to its first difference, if a narrow screen hides it.
function revealDifferences(within) {
  for (const strip of all(".strip", within)) {
    const [frame, first] = [strip.parentElement, strip.querySelector(".part.differs")];
    if (!first || !frame.offsetWidth) continue;
    const [box, view] = [first.getBoundingClientRect(), frame.getBoundingClientRect()];
    const free = view.left + strip.querySelector("th").offsetWidth;
    if (box.right > view.right) frame.scrollLeft += box.left - Math.max(free, (free + view.right - box.width) / 2);
  }
}

function filter() {
  const wanted = Object.fromEntries(new FormData(form));
  const words = wanted.words.split(" ").filter(Boolean);
  for (const finding of findings) {
    const heading = finding.querySelector("summary").textContent;
    const variant = all(".variant", finding).find((each) => {
      const content = (heading + each.textContent).toLowerCase();
      const found = words.every((word) => content.includes(word.toLowerCase()) || affects(each, word));
      return found && (!wanted.model || wanted.model === each.dataset.model);
    });
    const fits = ["status", "subject", "stage"].every((key) => !wanted[key] || wanted[key] === finding.dataset[key]);
    finding.hidden = !(fits && variant);
    if (variant) show(finding, variant);
  }
  const shown = findings.filter((finding) => !finding.hidden).length;
  form.querySelector("output").textContent = `${shown} of ${findings.length}`;
}

// The address holds either a filter, as in "#model=gpt2&status=new", or the id of a part of the page.
function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const target = document.getElementById(location.hash.slice(1));
  if (form) {
    for (const field of all("[name]", form)) field.value = wanted.get(field.name) ?? "";
    filter();
  }
  if (target?.tagName === "DETAILS") {
    target.open = true;
    target.querySelector("summary").focus();
  }
  (target ?? (wanted.has("model") ? form : null))?.scrollIntoView();
}

function filterAndRemember() {
  filter();
  const wanted = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `#${wanted}`);
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filterAndRemember);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => setTimeout(filterAndRemember));
}
for (const link of all(":is(#matrix, #audit) a[data-model]")) {
  link.hash = new URLSearchParams({ subject: link.dataset.subject, model: link.dataset.model });
}
for (const finding of findings) {
  finding.addEventListener("toggle", () => revealDifferences(finding));
  for (const select of all(".tools select", finding)) {
    select.parentElement.hidden = false;
    select.addEventListener("change", () => show(finding, all(".variant", finding)[select.selectedIndex]));
  }
}
followAddress();
addEventListener("hashchange", followAddress);
// On Back, a browser fills the form in after the script has run.
addEventListener("pageshow", () => setTimeout(followAddress));

for (const button of navigator.clipboard ? all(".command button") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(command);
      button.textContent = "The browser refused: press Ctrl+C";
    }
    setTimeout(() => (button.textContent = "Copy"), 4000);
  });
}

addEventListener("beforeprint", () => {
  const closed = findings.filter((finding) => !finding.open);
  for (const finding of closed) finding.open = true;
  addEventListener("afterprint", () => closed.forEach((finding) => (finding.open = false)), { once: true });
});
