import { Board, byId, describe, element, percent } from "./cave.js";

const { cave, steps, path, portal, decisions } = JSON.parse(byId("data").textContent);
const board = new Board(cave);
const slider = byId("step");
const firstDecision = cave.readings - 1;
const loss = (decision) => (decision.best ? decision.bestValue - decision.value : 0);
const wrong = (decision) => loss(decision) > 0.0005;

const buttons = decisions.map((decision, chance) => {
  const button = element("button");
  const note = wrong(decision) ? element("span", "bad", `lost ${percent(loss(decision))}`) : element("small", "", decision.best ? "best" : "");
  button.append(element("span", "", `${chance + 1}. ${decision.did}`), note);
  button.addEventListener("click", () => show(firstDecision + chance));
  byId("decisions").appendChild(element("li")).append(button);
  return button;
});

function verdict(decision) {
  if (!decision.best) return [element("p", "", `The agent chose ${decision.did}. The analysis is not ready yet; reload in a moment.`)];
  const table = element("table");
  for (const cells of [
    ["Agent", decision.did, percent(decision.value)],
    ["Best", decision.best, percent(decision.bestValue)],
  ]) {
    table.appendChild(element("tr")).append(element("td", "quiet", cells[0]), element("td", "", cells[1]), element("td", "n", cells[2]));
  }
  const options = `The best portal, on ${decision.square}, had ${percent(decision.now)}; waiting had ${percent(decision.waiting)}.`;
  return [table, element("p", "quiet", options)];
}

function show(wanted) {
  const index = Math.max(0, Math.min(wanted, steps.length));
  const ended = index === steps.length;
  const step = steps[Math.min(index, steps.length - 1)];
  const decision = decisions[index - firstDecision];
  const forecast = index >= firstDecision;
  slider.value = index;
  byId("step-name").textContent = ended ? "the end" : `${index + 1} of ${steps.length}`;
  board.show({
    step: ended ? null : step,
    heat: forecast ? step.forecast : step.belief,
    forecast,
    path: path.slice(0, index + 1),
    portal: index >= steps.length - 1 ? portal : null,
    best: decision?.square,
  });
  const ending = `The Wumpus went to ${path.at(-1)}. ${portal ? `The portal was on ${portal}.` : "No portal was opened."}`;
  byId("readings").textContent = ended ? ending : describe(cave, step);
  byId("verdict").replaceChildren(...(decision ? verdict(decision) : ended ? [] : [element("p", "quiet", "Only watching so far.")]));
  buttons.forEach((button, chance) => button.setAttribute("aria-current", decisions[chance] === decision));
}

byId("best-legend").hidden = false;
slider.max = steps.length;
slider.addEventListener("input", () => show(slider.valueAsNumber));
document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move && event.target !== slider && !event.altKey) show(slider.valueAsNumber + move);
});

// Open on the costliest decision, since that is what people come for.
const worst = decisions.reduce((a, b) => (loss(b) >= loss(a) ? b : a));
show(firstDecision + decisions.indexOf(wrong(worst) ? worst : decisions.at(-1)));
