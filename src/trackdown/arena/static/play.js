// The page on which a person plays. The arena holds the game, and this tab its token, so a reload changes nothing.

import { request, whenAnalysed } from "./api.js";
import { byId, setEnabled } from "./dom.js";
import { Score } from "./score.js";
import { Viewer } from "./viewer.js";

const DOUBLE_TAP_MS = 400;
const HEADLINES = { captured: "Captured!", missed: "Missed", "waited out": "Too late" };

const { place, measure } = byId("game").dataset;
const tokenKey = `trackdown game ${place}`;
const hintKey = "trackdown hint";
const score = new Score(place, measure);
let viewer;
let scene;
let busy = false;
let retry;

const start = () => send(`/api/start/${place}`, {});

// A move names its step, and the arena takes one move for each step however often it is sent.
function move(portal) {
  if (scene && !scene.ending) send(`/api/move/${scene.token}`, { portal, step: scene.steps.length });
}

async function send(address, body) {
  if (busy) return;
  busy = true;
  try {
    receive(await request(address, body).catch(replaceLostGame));
  } catch (error) {
    retry = () => send(address, body);
    tell(error.message, { canRetry: true });
  } finally {
    busy = false;
  }
}

async function replaceLostGame(error) {
  if (error.status !== 404) throw error;
  const fresh = await request(`/api/start/${place}`, {});
  return { ...fresh, notice: "The arena no longer has your last game, so this is a new one. Your score is kept." };
}

function tell(message, { canRetry = false } = {}) {
  byId("notice").hidden = !message;
  byId("notice-text").textContent = message ?? "";
  byId("retry").hidden = !canRetry;
}

function receive(answer) {
  scene = answer;
  sessionStorage.setItem(tokenKey, scene.token);
  tell(scene.notice);
  viewer ??= new Viewer(scene.cave, { onPick: pick, onShow: showStatus });
  viewer.hint = byId("hint").checked;
  viewer.load(scene);
  if (scene.ending) score.count(scene.token, scene.ending);
  if (scene.ending?.pending) awaitVerdict(scene.token);
}

async function awaitVerdict(token) {
  const judged = await whenAnalysed(`/api/game/${token}`, () => scene.token === token);
  if (judged) viewer.load(judged, viewer.step);
}

const isPickable = () => !scene.ending && viewer.step === viewer.lastStep;

function pick(point) {
  if (isPickable()) move(point);
}

function showStatus() {
  const { cave, steps, ending } = scene;
  const left = cave.readings + cave.chances - steps.length;
  let status = left > 1 ? `${left} chances left` : "Last chance";
  let advice = "Look back with the slider. Then pick the square that the Wumpus will be on next";
  advice += left > 1 ? ", or wait for one more step." : ". Waiting now loses.";
  if (ending) {
    status = HEADLINES[ending.result];
    advice = ending.account;
  } else if (!isPickable()) {
    advice = `This is the past. Go forward to step ${steps.length} to open your portal.`;
  }
  byId("status").textContent = status;
  byId("advice").textContent = advice;
  viewer.board.setPickable(isPickable());
  setEnabled(byId("wait"), !ending);
  setEnabled(byId("again"), Boolean(ending));
}

// A double click, a double tap and a held key are each one gesture, and so one move.
let lastClick = { target: null, timeStamp: 0 };
function dropRepeatedClick(event) {
  const target = event.target.closest(".controls button, button.square");
  if (!target || event.detail === 0) return;
  const again = target === lastClick.target && event.timeStamp - lastClick.timeStamp < DOUBLE_TAP_MS;
  if (again || event.detail > 1) event.stopPropagation();
  else lastClick = { target, timeStamp: event.timeStamp };
}
byId("game").addEventListener("click", dropRepeatedClick, { capture: true });
byId("game").addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});

byId("wait").addEventListener("click", () => move(null));
byId("again").addEventListener("click", () => scene?.ending && start());
byId("retry").addEventListener("click", () => retry());
byId("reset").addEventListener("click", () => score.reset());
byId("hint").checked = sessionStorage.getItem(hintKey) === "true";
byId("hint").addEventListener("change", ({ target }) => {
  sessionStorage.setItem(hintKey, target.checked);
  if (!viewer) return;
  viewer.hint = target.checked;
  viewer.show(viewer.step);
});

score.show();
const token = sessionStorage.getItem(tokenKey);
if (token) send(`/api/game/${token}`);
else start();
