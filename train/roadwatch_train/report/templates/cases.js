const filters = document.querySelector("#case-filters");
if (filters) {
  const cases = [...document.querySelectorAll(".case")];
  const texts = new Map(cases.map((item) => [item, item.textContent.toLowerCase()])); // before any editor lists every feature
  const show = () => {
    const { outcome, label, words } = filters.elements;
    for (const item of cases) {
      item.hidden =
        (outcome.value && item.dataset.outcome !== outcome.value) ||
        (label.value && item.dataset.label !== label.value) ||
        !texts.get(item).includes(words.value.toLowerCase());
    }
    filters.elements.shown.value = `${cases.filter((item) => !item.hidden).length} of ${cases.length} cases`;
  };
  filters.addEventListener("input", show);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.hidden = false;
  show();
}
