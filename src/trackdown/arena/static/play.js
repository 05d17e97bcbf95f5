import { Board, byId, describe, percent } from "./cave.js";

const slider = byId("step");
const score = { games: 0, caught: 0, chances: 0 };
let board;
let scene;
let busy = false;

async function send(address, body) {
  if (busy) return;
  busy = true;
  try {
    const response = await fetch(address, { method: "PUT", body: JSON.stringify(body) });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.description);
    receive(answer);
  } catch (error) {
    byId("status").textContent = error.message;
  } finally {
    busy = false;
  }
}

const start = () => send(`/api/start/${byId("game").dataset.place}`, {});
const move = (portal) => send(`/api/move/${scene.token}`, { portal });

function receive(answer) {
  scene = answer;
  const { cave, steps, path, portal } = scene;
  const left = cave.readings + cave.chances - steps.length;
  board ??= new Board(cave, move);
  for (const control of [...board.squares, byId("wait")]) control.disabled = Boolean(path);
  byId("status").textContent = left > 1 ? `${left} chances left` : "Last chance: waiting loses";
  if (path) finish(portal, path.at(-1), steps.at(-1).forecast);
  slider.max = steps.length - (path ? 0 : 1);
  slider.value = slider.max;
  show();
}

function finish(portal, square, forecast) {
  const caught = String(portal) === String(square);
  const chance = portal ? forecast[portal[1]][portal[0]] : 0;
  byId("status").textContent = `${caught ? "Caught!" : "Missed."} ${portal ? `Your portal had ${percent(chance)}.` : ""}`;
  Object.assign(score, { games: score.games + 1, caught: score.caught + caught, chances: score.chances + chance });
  byId("score").textContent = `${score.caught} of ${score.games} caught; expected rate ${percent(score.chances / score.games)}`;
  byId("again").focus();
}

function show() {
  if (!scene) return;
  const { cave, steps, path, portal } = scene;
  const index = slider.valueAsNumber;
  const ended = index === steps.length;
  const step = steps[Math.min(index, steps.length - 1)];
  const forecast = index >= steps.length - 1;
  const heat = forecast ? step.forecast : step.belief;
  board.show({
    step: ended ? null : step,
    heat: byId("hint").checked || path ? heat : null,
    forecast,
    path: path?.slice(0, index + 1),
    portal: forecast ? portal : null,
  });
  byId("step-name").textContent = ended ? "the end" : `${index + 1} of ${steps.length}`;
  byId("readings").textContent = ended ? `The Wumpus went to ${path.at(-1)}.` : describe(cave, step);
}

slider.addEventListener("input", show);
byId("hint").addEventListener("change", show);
byId("wait").addEventListener("click", () => move(null));
byId("again").addEventListener("click", start);
start();
