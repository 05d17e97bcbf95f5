// Draws one step of a scene. Text goes in only through textContent.

const RAMP = [[16, 24, 48], [49, 84, 140], [125, 140, 130], [200, 184, 102], [254, 232, 56]];
const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);
export const percent = (chance) => `${(100 * chance).toFixed(1)}%`;

export function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function colour(shade) {
  const low = Math.min(Math.floor(shade * 4), 3);
  const mixed = RAMP[low].map((from, i) => Math.round(from + (RAMP[low + 1][i] - from) * (shade * 4 - low)));
  return `rgb(${mixed.join(" ")})`;
}

export function describe(cave, step) {
  const parts = [];
  if (step.tracker) parts.push(`Tracker ${step.tracker}`);
  if (step.gps) parts.push(`GPS ${step.gps}`);
  if (step.noise !== null) parts.push(`Noise ${step.noise.toFixed(2)}`);
  if (cave.microphones.length) parts.push(`Microphones ${step.reports.join(" ")}`);
  return parts.join(" · ") || "No readings";
}

export class Board {
  // With onPick, the squares are buttons.
  constructor(cave, onPick) {
    const root = byId("board");
    this.cave = cave;
    root.style.setProperty("--columns", cave.width);
    root.style.gridTemplateColumns = `repeat(${cave.width}, 1fr)`;
    root.style.minWidth = `${22 * cave.width}px`;
    root.style.maxWidth = `${110 * cave.width}px`;
    this.squares = Array.from({ length: cave.width * cave.height }, (_, index) => {
      const square = element(onPick ? "button" : "div", "square");
      if (onPick) this.makePickable(square, [index % cave.width, Math.floor(index / cave.width)], onPick);
      return square;
    });
    for (const wall of cave.walls) this.at(wall).classList.add("wall");
    const overlay = document.createElementNS(SVG, "svg");
    overlay.setAttribute("viewBox", `-0.5 -0.5 ${cave.width} ${cave.height}`);
    this.trails = ["trail-edge", "trail"].map((name) => {
      const line = overlay.appendChild(document.createElementNS(SVG, "polyline"));
      line.classList.add(name);
      return line;
    });
    root.replaceChildren(...this.squares, overlay);
    byId("microphone-legend").hidden = !cave.microphones.length;
    byId("fix-legend").hidden = !cave.sensors.some((name) => name === "gps" || name === "tracker");
  }

  makePickable(square, [x, y], onPick) {
    const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
    square.tabIndex = x || y ? -1 : 0;
    square.setAttribute("aria-label", `Portal on ${x},${y}`);
    square.addEventListener("click", () => onPick([x, y]));
    square.addEventListener("keydown", (event) => {
      if (!(event.key in steps)) return;
      event.preventDefault();
      this.at([x + steps[event.key][0], y + steps[event.key][1]])?.focus();
    });
  }

  at([x, y]) {
    const { width, height } = this.cave;
    return x >= 0 && y >= 0 && x < width && y < height ? this.squares[y * width + x] : null;
  }

  // A GPS fix can lie outside the cave, where only the text shows it.
  mark(point, className, text = "") {
    if (point) this.at(point)?.append(element("span", `mark ${className}`, text));
  }

  show({ step, heat, forecast, path = [], portal, best }) {
    const chances = heat ? heat.flat() : this.squares.map(() => 0);
    const peak = Math.max(...chances);
    this.squares.forEach((square, index) => {
      const shade = peak ? Math.sqrt(chances[index] / peak) : 0;
      square.style.backgroundColor = colour(shade);
      square.classList.toggle("light", shade > 0.5);
      square.replaceChildren();
      if (chances[index] >= 0.005) square.append(element("span", "percent", Math.round(100 * chances[index])));
    });
    if (step) {
      this.cave.microphones.forEach((place, i) => this.mark(place, `report report-${step.reports[i]}`, step.reports[i]));
      this.mark(step.gps, "fix", "+");
      this.mark(step.tracker, "fix", "+");
    }
    this.mark(best, "best");
    this.mark(portal, "portal");
    this.mark(path.at(-1), "wumpus", "W");
    for (const line of this.trails) line.setAttribute("points", path.join(" "));
    byId("heat-name").textContent = forecast ? "Chance of the next square, %" : "Chance that it is here, %";
  }
}
