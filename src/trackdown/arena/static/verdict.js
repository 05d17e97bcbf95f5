// Shows what each decision of a finished run was worth. A decision has the number of the step at which it was made.

import { byId, element } from "./dom.js";

export function showVerdict(ending, onChoose) {
  byId("verdict").hidden = !ending;
  if (!ending) return;
  byId("summary").textContent = ending.summary;
  const items = ending.decisions.map(({ step, did, best, cost }) => {
    const button = element("button", step === ending.costliest ? "costliest" : "");
    button.append(element("span", "quiet", `Step ${step}`), element("span", "did", did));
    if (cost) button.append(element("span", "bad", `cost ${cost}`));
    else if (best) button.append(element("small", "", "best"));
    button.dataset.step = step;
    button.addEventListener("click", () => onChoose(step));
    return element("li", "", button);
  });
  byId("decisions").replaceChildren(...items);
}

// The options at one decision, each with its worth.
export function showOptions(decision) {
  for (const button of byId("decisions").querySelectorAll("button")) {
    button.setAttribute("aria-current", Number(button.dataset.step) === decision?.step);
  }
  byId("options").hidden = !decision?.options.length;
  if (!decision) return;
  const rows = decision.options.map(({ action, worth }) => {
    const name = element("td", "", action);
    if (action === decision.did) name.append(" ", element("span", "tag", "chosen"));
    if (action === decision.best) name.append(" ", element("span", "tag good", "best"));
    return element("tr", "", name, element("td", "n", worth));
  });
  byId("options-name").textContent = `Options at step ${decision.step}`;
  byId("options").tBodies[0].replaceChildren(...rows);
}
