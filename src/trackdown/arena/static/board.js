// Draws the cave: its squares, a rim that holds the axes, and the marks of one step.

import { byId, element, setEnabled } from "./dom.js";

const RAMP = [[16, 24, 48], [49, 84, 140], [125, 140, 130], [200, 184, 102], [254, 232, 56]];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function colour(shade) {
  const low = Math.min(Math.floor(shade * 4), 3);
  const mixed = RAMP[low].map((from, i) => Math.round(from + (RAMP[low + 1][i] - from) * (shade * 4 - low)));
  return `rgb(${mixed.join(" ")})`;
}

export class Board {
  // With onPick, the open squares are buttons.
  constructor(cave, onPick) {
    this.cave = cave;
    this.cells = new Map();
    this.squares = [];
    const walls = new Set(cave.walls.map(String));
    for (let y = -1; y <= cave.height; y++) {
      for (let x = -1; x <= cave.width; x++) {
        const point = [x, y];
        const cell = this.contains(point) ? this.makeSquare(point, walls.has(String(point)), onPick) : this.makeRim(point);
        this.cells.set(String(point), cell);
      }
    }
    this.squares[0].square.tabIndex = onPick ? 0 : -1;

    const root = byId("board");
    root.style.setProperty("--columns", cave.width);
    root.style.setProperty("--rows", cave.height);
    root.prepend(...this.cells.values());
    byId("overlay").setAttribute("viewBox", `-0.5 -0.5 ${cave.width} ${cave.height}`);
    root.hidden = false;
  }

  contains([x, y]) {
    return x >= 0 && y >= 0 && x < this.cave.width && y < this.cave.height;
  }

  makeRim([x, y]) {
    if (y === -1 && this.contains([x, 0])) return element("div", "rim axis x", x);
    if (x === -1 && this.contains([0, y])) return element("div", "rim axis y", y);
    return element("div", "rim");
  }

  makeSquare(point, isWall, onPick) {
    if (isWall) return element("div", "square wall");
    const square = element(onPick ? "button" : "div", "square");
    square.title = String(point);
    this.squares.push({ point, square });
    if (onPick) {
      square.tabIndex = -1;
      square.setAttribute("aria-label", `Portal on ${point}`);
      square.addEventListener("click", () => onPick(point));
      square.addEventListener("keydown", (event) => this.moveFocus(point, event));
    }
    return square;
  }

  // An arrow goes to the next open square in its direction, over any walls.
  moveFocus([x, y], event) {
    if (!(event.key in ARROWS) || event.altKey) return;
    event.preventDefault();
    const [dx, dy] = ARROWS[event.key];
    for (let point = [x + dx, y + dy]; this.contains(point); point = [point[0] + dx, point[1] + dy]) {
      const next = this.at(point);
      if (next.classList.contains("wall")) continue;
      for (const { square } of this.squares) square.tabIndex = square === next ? 0 : -1;
      next.focus();
      return;
    }
  }

  setPickable(pickable) {
    for (const { square } of this.squares) setEnabled(square, pickable);
  }

  // What lies outside the cave, as a GPS fix can, goes on the nearest part of the rim.
  at([x, y]) {
    return this.cells.get(String([clamp(x, -1, this.cave.width), clamp(y, -1, this.cave.height)]));
  }

  mark(point, className, text = "") {
    if (point) this.at(point).append(element("span", `mark ${className}`, text));
  }

  show({ readings, heat, path, wumpus, portal, best }) {
    for (const old of byId("board").querySelectorAll(".mark, .percent")) old.remove();
    this.paint(heat);
    readings?.reports.forEach((report, i) => this.mark(this.cave.microphones[i], `report report-${report}`, report));
    this.mark(readings?.gps, "fix", "+");
    this.mark(readings?.tracker, "tracker", "T");
    this.mark(best, "best");
    this.mark(portal, "portal");
    this.mark(wumpus, "wumpus", "W");
    for (const line of byId("overlay").querySelectorAll("polyline")) line.setAttribute("points", path.join(" "));
    this.outline(readings?.gpsArea);
    this.reveal(wumpus ?? readings?.tracker ?? readings?.gps);
  }

  paint(heat) {
    const peak = heat ? Math.max(...heat.flat()) : 0;
    for (const { point: [x, y], square } of this.squares) {
      const probability = heat ? heat[y][x] : 0;
      const shade = peak ? Math.sqrt(probability / peak) : 0;
      square.style.backgroundColor = colour(shade);
      square.classList.toggle("light", shade > 0.45);
      if (probability >= 0.005) square.append(element("span", "percent", Math.round(100 * probability)));
    }
  }

  outline(area) {
    let shape = "";
    if (area) {
      const [[left, top], [right, bottom]] = area;
      shape = `M ${left - 0.48} ${top - 0.48} H ${right + 0.48} V ${bottom + 0.48} H ${left - 0.48} Z`;
    }
    byId("gps-area").setAttribute("d", shape);
  }

  // A large cave scrolls within its frame. The page itself must stay where it is.
  reveal(point) {
    if (!point) return;
    const frame = byId("board").parentElement;
    const cell = this.at(point).getBoundingClientRect();
    const view = frame.getBoundingClientRect();
    if (cell.left < view.left || cell.right > view.right) frame.scrollLeft += cell.left - view.left - view.width / 2;
    if (cell.top < view.top || cell.bottom > view.bottom) frame.scrollTop += cell.top - view.top - view.height / 2;
  }
}
