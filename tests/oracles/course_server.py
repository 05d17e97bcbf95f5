"""An in-memory AISysProj server for client tests, written from the protocol's description."""

import json

import httpx

from trackdown import wumpus

PASSWORD = "s3cr3t-Passw0rd"
CONFIGS = {
    "1": {"url": "https://course.test/", "env": "cave", "agent": "me", "pwd": PASSWORD},
    "0": {"url": "https://course.test", "env": "cave", "agent": "me", "pwd": PASSWORD, "protocol_version": 0},
    "2022": {"url": "https://course.test", "tournament": "cave", "name": "me", "pwd": PASSWORD},
}


class CourseServer:
    def __init__(self, dialect="1", environment="ss26-2.2.1", batch=5):
        self.dialect, self.batch = dialect, batch
        self.cave = wumpus.ENVIRONMENTS[environment].cave if isinstance(environment, str) else environment
        self.open, self.outstanding, self.outcomes = {}, set(), []
        self.captures = []
        self.started = self.exchanges = 0
        self.rigged = False

    def __call__(self, request):
        if request.method == "GET":
            assert (request.url.path, request.content) == ("/results/cave", b"")
            return httpx.Response(200, json={"me": self.standing(), "you": {}})
        assert (request.method, request.url.path) == ("PUT", "/act/cave")
        self.exchanges += 1
        body = json.loads(request.content)
        assert not body.get("to_abandon")
        assert body.get("protocol_version") == (1 if self.dialect == "1" else None)
        if (body["name" if self.dialect == "2022" else "agent"], body["pwd"]) != ("me", PASSWORD):
            return httpx.Response(401, json={"errorcode": 401, "errorname": "x", "description": "Wrong password"})
        errors, finished = [], {}
        for action in body["actions"]:
            if self.dialect == "1":
                run, number = action["run"], action["act_no"]
            else:
                run, number = action["id" if self.dialect == "2022" else "run"].split("#")
            if problem := self.act(run, int(number), action["action"], finished):
                errors.append((run, problem))
        single = {"1": not body.get("parallel_runs"), "0": body.get("single_request")}
        return self.reply(self.offer(single.get(self.dialect, body.get("single-request"))), errors, finished)

    def standing(self):
        windows = [sum(self.outcomes[end - 1000 : end]) / 1000 for end in range(1000, len(self.outcomes) + 1)]
        return {"rating": max(windows, default=0.0), "fully-evaluated": bool(windows), "total-runs": len(self.outcomes)}

    def act(self, run, number, action, finished):
        if run not in self.open or self.open[run][1] != number:
            return "Wrong action number"
        truth = self.open[run][0]
        x, y = self.cave.grid.point(truth.cells[0, self.cave.readings + number])
        wait, portal, hit = ("WAIT", "PORTAL ", f"PORTAL {x},{y}")
        if self.cave.edition == 2022:
            wait, portal, hit = "wait", "portal(", f"portal({x}, {y})"
        if action != wait and not action.startswith(portal):
            return f"Invalid action {action}"
        self.outstanding.discard(run)
        self.open[run] = truth, number + 1
        if action != wait or number + 1 == self.cave.chances:
            self.captures.append(action == hit and not self.rigged)
            finished[run] = self.captures[-1] - self.cave.waiting_cost * (number + (action == wait))
            self.outcomes.append(finished[run])
            del self.open[run]
        return None

    def offer(self, single):
        most = 1 if single else self.batch
        while not self.outstanding and len(self.open) < most:
            self.started += 1
            self.open[str(self.started)] = wumpus.simulate(self.cave, rng=self.started), 0
        runs = sorted(self.outstanding or self.open, key=int)[:most]
        self.outstanding.update(runs)
        return [(run, self.open[run][1], self.percept(*self.open[run])) for run in runs]

    def percept(self, truth, number):
        return wumpus.Percept.of_run(self.cave, truth.readings[0], number).to_json()

    def reply(self, asked, errors, finished):
        if self.dialect == "1":
            body = {
                "action_requests": [{"run": run, "act_no": n, "percept": seen} for run, n, seen in asked],
                "messages": [{"type": "error", "run": run, "content": text} for run, text in errors],
                "active_runs": list(self.open),
                "finished_runs": finished or [],
            }
        else:
            ticket, content = ("id", "content") if self.dialect == "2022" else ("run", "percept")
            requests = [{ticket: f"{run}#{n}", content: seen} for run, n, seen in asked]
            body = {"action-requests": requests, "errors": [text for _, text in errors], "messages": []}
        return httpx.Response(200, json=body)
