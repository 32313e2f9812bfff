// Uses a report as a reader on a phone would, and writes down what it saw.
const showing = () => all(".finding").filter((card) => card.offsetHeight).map((card) => card.id);
const choose = (name, value) => {
  for (const field of all("[name]", form)) field.value = field.name === name ? value : "";
  form.dispatchEvent(new Event("input"));
  return showing();
};
const go = async (action) => {
  action();
  await settle();
  return showing();
};
const card = (words) => all(".finding").find((each) => each.querySelector("h3").textContent.includes(words));
const [hebrew] = all(".finding");
const lefts = (side) => all(".part", hebrew.querySelector(`.boxes.${side}`)).map((part) => part.getBoundingClientRect().left);
const border = (selector) => getComputedStyle(hebrew.querySelector(`${selector} div`)).borderTopWidth;
const inView = (element) => element.getBoundingClientRect().right <= innerWidth && element.getBoundingClientRect().left >= 0;

seen.title = document.title;
seen.foreign = all("img, a[href^=javascript]").length;
seen.expected = lefts("expected");
seen.actual = lefts("actual");
seen.borders = [border(".part.differs"), border(".part:not(.differs)")];
seen.matrixInView = all("#matrix tbody :is(th, td)").every(inView);
seen.differenceInView = all(".strip", card("far-along")).map((strip) => inView(strip.querySelector(".part.differs")));
seen.everything = showing();
seen.known = choose("status", "known");
seen.address = location.hash;
seen.merge = choose("stage", "merge");
seen.searched = choose("words", "hebrew SHIN");
seen.byCodePoint = [choose("words", "U+0898"), choose("words", "\u0899"), choose("words", "U+08A0")];

const several = card("on-two-models");
const visibleText = () => all(".variant", several).filter((each) => each.offsetHeight).map((each) => each.textContent);
choose("model", "other");
seen.onChosenModel = visibleText();
choose("model", "");
Object.assign(several.querySelector("select"), { value: "other" }).dispatchEvent(new Event("change"));
seen.onSelectedModel = visibleText();

seen.clicked = await go(() => document.querySelector("#matrix a[data-model=other]").click());
const closed = document.querySelector(".finding.known");
seen.linked = [(await go(() => (location.hash = closed.id))).length, closed.open];
seen.back = await go(() => history.back());
closed.open = false;

const row = document.querySelector("#matrix tbody th a");
await go(() => row.click());
seen.modelDetails = document.querySelector(row.hash).innerText;

navigator.clipboard.writeText = () => Promise.reject(new Error("refused"));
const copy = document.querySelector(".command button");
await go(() => copy.click());
seen.copy = copy.textContent;

seen.printed = ["beforeprint", "afterprint"].map((name) => dispatchEvent(new Event(name)) && closed.open);
