// Shows a run one step at a time, for a game and for a replay alike.
// Steps count from 1. A finished run has one more, "the end", at which the Wumpus makes its last move.

import { Board } from "./board.js";
import { byId, element, setEnabled } from "./dom.js";
import { showOptions, showVerdict } from "./verdict.js";

export class Viewer {
  hint = false;

  constructor(cave, { onPick, onShow }) {
    this.board = new Board(cave, onPick);
    this.onShow = onShow;
    byId("step").addEventListener("input", (event) => this.show(event.target.valueAsNumber));
    byId("earlier").addEventListener("click", () => this.show(this.step - 1));
    byId("later").addEventListener("click", () => this.show(this.step + 1));
  }

  get lastStep() {
    return this.scene.steps.length + (this.scene.ending ? 1 : 0);
  }

  get atEnd() {
    return this.step > this.scene.steps.length;
  }

  load(scene, step = Infinity) {
    this.scene = scene;
    byId("step").max = this.lastStep;
    showVerdict(scene.ending, (chosen) => this.show(chosen));
    this.show(step);
  }

  show(wanted) {
    this.step = Math.max(1, Math.min(wanted, this.lastStep));
    const { steps, ending } = this.scene;
    const latest = Math.min(this.step, steps.length);
    const decision = ending?.decisions.find((each) => each.step === latest);
    this.showBoard(steps[latest - 1], decision);
    this.showReadings(steps[latest - 1]);
    showOptions(decision);

    const name = this.atEnd ? "The end" : `Step ${this.step} of ${steps.length}`;
    byId("step").value = this.step;
    byId("step").setAttribute("aria-valuetext", name);
    byId("step-name").textContent = name;
    setEnabled(byId("earlier"), this.step > 1);
    setEnabled(byId("later"), this.step < this.lastStep);
    this.onShow();
  }

  showBoard(readings, decision) {
    const { cave, steps, ending } = this.scene;
    const deciding = this.step >= cave.readings;
    const truePath = ending?.path.slice(0, this.step) ?? [];
    const tracked = readings.tracker ? steps.slice(0, this.step).map((each) => each.tracker) : [];
    const view = {
      readings: this.atEnd ? null : readings,
      heat: ending || this.hint ? readings[deciding ? "forecast" : "belief"] : null,
      path: truePath.length ? truePath : tracked,
      wumpus: this.atEnd ? ending.square : truePath.at(-1),
      portal: this.step >= steps.length ? ending?.portal : null,
      best: decision?.square,
    };
    this.board.show(view);
    for (const key of document.querySelectorAll("[data-explains]")) key.hidden = !view[key.dataset.explains];
    byId("heat-name").textContent = deciding ? "Probability that it goes there next, %" : "Probability that it is there, %";
  }

  showReadings(readings) {
    byId("readings-card").hidden = this.atEnd;
    byId("readings-name").textContent = `Readings at step ${this.step}`;
    const items = readings.notes.map(({ reading, meaning }) => element("li", "", element("strong", "", reading), " ", meaning));
    byId("readings").replaceChildren(...items);
  }
}
