// A player's score in one environment. The browser keeps it, for all its tabs.

import { byId } from "./dom.js";

const NOTHING = { games: 0, captured: 0, score: 0, expected: 0 };
// So many games are remembered by token, so that a result that is shown again is not counted again.
const REMEMBERED = 100;

export class Score {
  // The measure is "rate", or "score" where waiting has a cost.
  constructor(place, measure) {
    this.key = `trackdown score ${place}`;
    this.measure = measure;
  }

  read() {
    return JSON.parse(localStorage.getItem(this.key)) ?? { ...NOTHING, tokens: [] };
  }

  count(token, { result, score, expected }) {
    const total = this.read();
    if (total.tokens.includes(token)) return;
    this.write({
      games: total.games + 1,
      captured: total.captured + (result === "captured" ? 1 : 0),
      score: total.score + score,
      expected: total.expected + expected,
      tokens: [...total.tokens, token].slice(-REMEMBERED),
    });
  }

  reset() {
    this.write({ ...this.read(), ...NOTHING });
  }

  write(total) {
    localStorage.setItem(this.key, JSON.stringify(total));
    this.show();
  }

  show() {
    const { games, captured, score, expected } = this.read();
    const mean = (sum) => (sum / games).toFixed(3).replace("-0.000", "0.000");
    const sentences = [`${captured} of ${games} captured.`];
    if (this.measure === "score") sentences.push(`Your mean score is ${mean(score)}.`);
    sentences.push(`Luck aside, your expected ${this.measure} is ${mean(expected)}.`);
    byId("score").textContent = games ? sentences.join(" ") : "No games yet.";
    byId("reset").hidden = !games;
  }
}
