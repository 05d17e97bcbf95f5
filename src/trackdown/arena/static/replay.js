// The page of a finished run. Its address names the step, so that a link shows what its sender saw.

import { whenAnalysed } from "./api.js";
import { byId } from "./dom.js";
import { Viewer } from "./viewer.js";

const scene = JSON.parse(byId("data").textContent);
const viewer = new Viewer(scene.cave, {
  onShow: () => history.replaceState(null, "", `?step=${viewer.atEnd ? "end" : viewer.step}`),
});

// Without a step in the address, open on the costliest decision, since that is what people come for.
function firstStep() {
  const asked = new URLSearchParams(location.search).get("step");
  if (asked === "end") return Infinity;
  if (/^\d+$/.test(asked)) return Number(asked);
  return scene.ending.costliest ?? scene.steps.length;
}

document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move && event.target !== byId("step") && !event.altKey) viewer.show(viewer.step + move);
});

viewer.load(scene, firstStep());
if (scene.ending.pending) viewer.load(await whenAnalysed(`/api${location.pathname}`), viewer.step);
