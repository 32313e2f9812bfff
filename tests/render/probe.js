// Appended to a report: uses the page as a reader would, and writes down what it saw.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const showing = () => all(".finding").filter((card) => card.offsetHeight).map((card) => card.id);
  const choose = (name, value) => {
    form.reset();
    form.elements[name].value = value;
    form.dispatchEvent(new Event("input"));
    return showing();
  };
  const lefts = (card, side) =>
    [...card.querySelector(`.boxes.${side}`).querySelectorAll(".part")].map((part) => part.getBoundingClientRect().left);
  const [hebrew] = all(".finding");
  const border = (selector) => getComputedStyle(hebrew.querySelector(`${selector} div`)).borderTopWidth;
  const seen = {
    title: document.title,
    foreign: all("img, a[href^=javascript]").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    expected: lefts(hebrew, "expected"),
    actual: lefts(hebrew, "actual"),
    borders: [border(".part.differs"), border(".part:not(.differs)")],
    everything: showing(),
    known: choose("status", "known"),
    merge: choose("stage", "merge"),
    searched: choose("words", "hebrew SHIN"),
  };
  document.querySelector("#matrix a[data-model=small]").click();
  seen.clicked = showing();
  document.body.textContent = JSON.stringify(seen);
}
