import json
import logging
import shutil
import ssl
import subprocess
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from oracles.course_server import CONFIGS, PASSWORD, CourseServer

from trackdown import InputError, wumpus
from trackdown.aisysproj import Config, Connection, FinishedRun, Move, Scorecard, ServerError, play

DIALECTS = list(CONFIGS)
AGENT = wumpus.Agent()


def agent(percept):
    decision = AGENT.decide(percept)
    return Move(decision.action, decision.opens_portal, decision.portal_chance)


def match(handler, runs, dialect="1", *, player=agent, pauses=None, allow_http=False, **changes):
    config = Config.from_json(CONFIGS[dialect] | changes)
    sleep = ([] if pauses is None else pauses).append
    with Connection(config, transport=httpx.MockTransport(handler), sleep=sleep, allow_http=allow_http) as link:
        return list(play(link, player, runs))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("runs", "batch"), [(1, 5), (4, 5), (5, 5), (23, 5), (7, 20)])
@pytest.mark.parametrize("environment", ["ss26-2.2.1", "ss22-light"])
def test_finishes_exactly_the_runs_asked_for(dialect, runs, batch, environment):
    server = CourseServer(dialect, environment, batch)
    finished = match(server, runs, dialect)
    assert len(finished) == len(server.outcomes) == runs
    assert [run.outcome for run in finished] == (server.outcomes if dialect == "1" else [None] * runs)
    if batch == 5:
        assert all(number == 0 for _, number in server.open.values())


@pytest.mark.parametrize("dialect", DIALECTS)
def test_picks_up_open_runs(dialect):
    server = CourseServer(dialect)
    for run, number, _ in server.offer(single=False):
        server.act(run, number, "WAIT", {})
    assert {run.run for run in match(server, 5, dialect)} == set("12345")


def drop(request):
    raise httpx.ReadError("connection reset", request=request)


def stall(request):
    raise httpx.ReadTimeout("", request=request)


FAULTS = [
    lambda _: httpx.Response(503, json={"errorcode": 503, "description": "busy"}),
    lambda _: httpx.Response(502, html="<h1>Bad gateway</h1>"),
    lambda _: httpx.Response(200, html="<h1>Maintenance</h1>"),
    drop,
    stall,
]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("after_acting", [False, True])
def test_survives_passing_faults_and_lost_replies(dialect, fault, after_acting):
    server, calls = CourseServer(dialect), []

    def flaky(request):
        calls.append(request)
        if len(calls) % 3:
            return server(request)
        if after_acting:
            server(request)
        return fault(request)

    assert len(match(flaky, 17, dialect)) == len(server.outcomes) == 17


@pytest.mark.parametrize("fault", FAULTS)
def test_retries_back_off_and_end(fault):
    pauses = []
    with pytest.raises(ServerError, match="gave up after 10 tries"):
        match(fault, 1, pauses=pauses)
    assert pauses == [0.5, 1, 2, 4, 8, 8, 8, 8, 8]


def test_waits_a_second_after_an_empty_reply():
    server, pauses, empties = CourseServer(), [], [httpx.Response(200, json={"action_requests": []})] * 2
    match(lambda request: empties.pop() if empties else server(request), 1, pauses=pauses)
    assert pauses == [1, 1]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_stops_with_the_reason_for_a_rejected_action(dialect):
    server = CourseServer(dialect)
    with pytest.raises(ServerError, match="Invalid action DANCE"):
        match(server, 9, dialect, player=lambda _: Move("DANCE", True))
    assert server.exchanges == 4


def test_stops_with_the_reason_for_a_wrong_password():
    server = CourseServer()
    with pytest.raises(ServerError, match=r"401.*Wrong password"):
        match(server, 1, pwd="other")
    assert server.exchanges == 1


@pytest.mark.parametrize(
    "handler",
    [
        lambda request: httpx.Response(400, json={"errorcode": 400, "description": request.content.decode()}),
        lambda request: httpx.Response(500, json={"errorcode": 500, "description": request.content.decode()}),
        lambda _: httpx.Response(200, json={"action_requests": [{"run": PASSWORD}]}),
        lambda _: httpx.Response(307, headers={"location": f"https://elsewhere.test/{PASSWORD}"}),
        drop,
    ],
)
def test_the_password_is_in_no_error_or_log(handler, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ServerError) as caught:
        match(handler, 1)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert PASSWORD not in repr(Config.from_json(CONFIGS["1"]))


def test_a_redirect_is_not_followed():
    hosts = []

    def redirect(request):
        hosts.append(request.url.host)
        return httpx.Response(308, headers={"location": "https://elsewhere.test/act/cave"})

    with pytest.raises(ServerError, match="redirects"):
        match(redirect, 1)
    assert hosts == ["course.test"]


@pytest.mark.parametrize("url", ["http://course.test", "http://localhost.course.test", "HTTP://127.0.0.1.test"])
def test_plain_http_needs_the_flag(url):
    server = CourseServer()
    with pytest.raises(InputError, match="allow_http=True"):
        match(server, 1, url=url)
    assert server.exchanges == 0
    assert len(match(server, 1, url=url, allow_http=True)) == 1


@pytest.mark.parametrize("url", ["http://localhost:5000", "http://127.0.0.2/", "http://[::1]:80"])
def test_plain_http_to_loopback_is_fine(url):
    assert len(match(CourseServer(), 1, url=url)) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"url": "course.test"}, "url: must start with https"),
        ({"url": f"https://me:{PASSWORD}@course.test"}, "url: must hold no user"),
        ({"pwd": [PASSWORD]}, "pwd: "),
        ({"env": None}, "env: "),
        ({"protocol_version": 7}, "protocol_version: "),
    ],
)
def test_a_bad_config_names_the_field(tmp_path, change, message):
    path = tmp_path / "agent.json"
    path.write_text(json.dumps(CONFIGS["1"] | change))
    with pytest.raises(InputError, match=f"agent.json: {message}") as caught:
        Config.load(path)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(("wins", "alarming"), [(500, False), (460, False), (440, True), (600, False)])
def test_the_scorecard_tells_bad_luck_from_other_rules(wins, alarming):
    score = Scorecard()
    for run in range(1000):
        score.add(FinishedRun(str(run), 0.5, run < wins))
    assert (score.win_rate, score.expected_rate, score.far_below_expected) == (wins / 1000, 0.5, alarming)


@pytest.fixture
def secure_server(tmp_path):
    """An https server on loopback that has no runs to offer, and the file of its self-signed certificate."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    line = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=arena -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*line.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 23\r\n\r\n{"action_requests": []}')

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Config.from_json(CONFIGS["1"] | {"url": f"https://127.0.0.1:{server.server_port}"}), certificate
        server.shutdown()


def test_certificates_on_loopback(secure_server, monkeypatch):
    (config, certificate), pauses = secure_server, []
    with (
        Connection(config, sleep=pauses.append) as link,
        pytest.raises(ServerError, match=r"not trusted.*SSL_CERT_FILE"),
    ):
        link.exchange([])
    assert pauses == []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("https_proxy", "nonsense://ignored-on-loopback")
    with Connection(config, sleep=pauses.append) as link:
        assert link.exchange([]).action_requests == []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.with_name("missing.pem")))
    with pytest.raises(InputError, match="SSL_CERT_FILE"):
        Connection(config)


def test_proxy_settings(monkeypatch):
    """Nothing is sent: httpx reads the settings when a connection is made."""
    config = Config.from_json(CONFIGS["1"])
    monkeypatch.setenv("all_proxy", "socks5://proxy.test:1080")
    with Connection(config):
        pass
    monkeypatch.setenv("all_proxy", f"socks4://me:{PASSWORD}@proxy.test")
    with pytest.raises(InputError, match="ALL_PROXY") as caught:
        Connection(config)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("single", [False, True])
def test_a_config_survives_being_written(dialect, single):
    config = Config.from_json(CONFIGS[dialect] | {"single-request": single})
    assert Config.from_json(config.to_json()) == config
