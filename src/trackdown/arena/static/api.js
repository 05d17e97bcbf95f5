// Requests to the arena. Every failure becomes an error whose message a player can read.

const PATIENCE_MS = 20000;

export async function request(address, body) {
  const options = body ? { method: "PUT", body: JSON.stringify(body) } : { cache: "no-store" };
  let response, answer;
  try {
    response = await fetch(address, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    answer = await response.json();
  } catch {
    throw new Error("The arena did not answer. Nothing is lost, and no move will count twice.");
  }
  if (!response.ok) throw Object.assign(new Error(`${answer.description}.`), { status: response.status });
  return answer;
}

// Ask for a finished run again and again, until it has been analysed or is no longer wanted.
export async function whenAnalysed(address, isWanted = () => true) {
  for (let pause = 500; isWanted(); pause = Math.min(2 * pause, 4000)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const scene = await request(address).catch(() => null);
    if (scene && !scene.ending.pending && isWanted()) return scene;
  }
  return null;
}
