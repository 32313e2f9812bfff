// Filtering and copying. Without this script the page shows everything.
const form = document.getElementById("filter");
const findings = [...document.querySelectorAll(".finding")];

function filter() {
  const wanted = Object.fromEntries(new FormData(form));
  const words = wanted.words.toLowerCase().split(" ");
  for (const finding of findings) {
    const content = finding.textContent.toLowerCase();
    const models = [...finding.querySelectorAll("[data-model]")].map((row) => row.dataset.model);
    finding.hidden = !(
      ["status", "subject", "stage"].every((key) => !wanted[key] || wanted[key] === finding.dataset[key]) &&
      (!wanted.model || models.includes(wanted.model)) &&
      words.every((word) => content.includes(word))
    );
  }
  const shown = findings.filter((finding) => !finding.hidden).length;
  form.querySelector("output").textContent = `${shown} of ${findings.length}`;
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => setTimeout(filter));
  filter();
  for (const link of document.querySelectorAll("#matrix a[data-model]")) {
    link.addEventListener("click", () => {
      form.reset();
      form.elements.model.value = link.dataset.model;
      form.elements.subject.value = link.dataset.subject;
      filter();
    });
  }
}

for (const button of navigator.clipboard ? document.querySelectorAll(".command button") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
