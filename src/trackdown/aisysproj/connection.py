"""One exchange with a server: time-outs, retries, and a password that goes nowhere else."""

import logging
import ssl
import time
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from typing import Any, Self
from urllib.parse import quote

import httpx
import tenacity

from trackdown.aisysproj.config import Config
from trackdown.aisysproj.wire import Action, Reply, Request, Standing, read_reply, write_request
from trackdown.core.errors import InputError, TrackdownError
from trackdown.core.storage.documents import validate

_log = logging.getLogger(__name__)
_PASSING_STATUSES = {408, 429, *range(500, 600)} - {501, 505}
_FINAL_STATUSES = {400, 401, 413, 501, 505}


class ServerError(TrackdownError):
    """The server refused, or could not be reached. Open runs stay open, and the next match picks them up."""


class NoRunsLeftError(ServerError):
    """The agent has finished as many runs as the arena allows."""


class _PassingError(ServerError):
    """Worth another try. Sending the same actions twice is harmless."""


class Connection:
    """A session with the server that `config` names.

    Parameters
    ----------
    allow_http
        Send the password unencrypted to a host other than this machine.
    timeout
        Seconds to wait for a connection or a reply.
    attempts
        Tries for one exchange. The pauses between them double from 0.5 to 8 seconds.
    transport, sleep
        Stand-ins for the network and the clock.
    """

    def __init__(
        self,
        config: Config,
        *,
        allow_http: bool = False,
        timeout: float = 30.0,
        attempts: int = 10,
        transport: httpx.BaseTransport | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.config, self.sleep = config, sleep
        self._url = httpx.URL(f"{config.url}/act/{quote(config.environment, safe='')}")
        local = _is_loopback(self._url.host)
        if self._url.scheme == "http" and not (local or allow_http):
            raise InputError(
                f"url: plain http would send the password to {self._url.host} unencrypted; "
                "use https, or allow it with `allow_http=True`"
            )
        self._client = _client(self._url, timeout, transport, local=local)
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            stop=tenacity.stop_after_attempt(attempts),
            wait=tenacity.wait_exponential(multiplier=0.5, max=8),
            before_sleep=_report_retry,
            retry_error_callback=_give_up,
            sleep=sleep,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def exchange(self, actions: Sequence[Action], *, parallel: bool = True) -> Reply:
        """Send actions, and return the next requests."""
        request = Request(
            agent=self.config.agent,
            pwd=self.config.password,
            actions=list(actions),
            parallel_runs=parallel and not self.config.single_request,
            client="trackdown",
        )
        return self._retrying(self._try, request)

    def standing(self) -> Standing | None:
        """The agent's line in the server's public results, or None if the server does not give one.

        It is asked once, and without the password. The official server may give figures that are ten seconds old.
        """
        try:
            response = self._client.get(f"{self.config.url}/results/{quote(self.config.environment, safe='')}")
            return validate(Standing, (_json(response) or {}).get(self.config.agent))
        except (httpx.RequestError, InputError):
            return None

    def printable(self, text: object) -> str:
        """A server's words, made fit for a terminal: short, with no control codes and no password."""
        password = self.config.password.get_secret_value()
        words = str(text).replace(password, "***").replace(quote(password, safe=""), "***")
        return "".join(letter if letter.isprintable() else " " for letter in words[:400])

    def _try(self, request: Request) -> Reply:
        response = self._send(request)
        if isinstance(response, ServerError):
            raise response
        status = f"{response.status_code} {self.printable(response.reason_phrase)}"
        if 300 <= response.status_code < 400:
            place = self.printable(response.headers.get("location", "another address"))
            raise ServerError(f"the server redirects to {place}; if you trust that, put it in the config as the url")
        body = _json(response)
        if body is None and response.status_code not in _FINAL_STATUSES:
            raise _PassingError(f"the server answered {status} with a page that is not JSON")
        if not response.is_success or "errorcode" in (body or {}):
            reason = self.printable((body or {}).get("description", "no reason given"))
            if response.status_code == 410 and "errorcode" in (body or {}):
                raise NoRunsLeftError(reason)
            kind = _PassingError if response.status_code in _PASSING_STATUSES else ServerError
            raise kind(f"the server answered {status}: {reason}")
        try:
            return read_reply(body, self.config.dialect)
        except InputError as error:
            problem = self.printable(error)
        raise ServerError(f"the server's reply is not in dialect {self.config.dialect} ({problem})")

    def _send(self, request: Request) -> httpx.Response | ServerError:
        """The response, or why there is none. httpx's errors hold the request, so none of them leaves here."""
        try:
            return self._client.put(self._url, json=write_request(request, self.config.dialect))
        except httpx.RequestError as error:
            reason = self.printable(error) or type(error).__name__
            if _is_untrusted(error):
                return ServerError(
                    f"the certificate of {self._url.host} is not trusted ({reason}); "
                    "if you trust its issuer, name that one's certificate in SSL_CERT_FILE"
                )
            return _PassingError(f"no reply from {self._url.host} ({reason})")


def _client(url: httpx.URL, timeout: float, transport: httpx.BaseTransport | None, *, local: bool) -> httpx.Client:
    """A proxy from the environment must not see what was meant to stay on this machine. Its certificates count."""
    try:
        verify = httpx.create_ssl_context(trust_env=url.scheme == "https")
    except OSError as error:
        raise InputError(f"the certificates that SSL_CERT_FILE names cannot be read ({error.strerror})") from None
    try:
        return httpx.Client(
            timeout=timeout, transport=transport, verify=verify, follow_redirects=False, trust_env=not local
        )
    except (ImportError, ValueError, httpx.InvalidURL):
        pass
    # Raised out here, and without httpx's words, because a proxy's address can hold a password.
    raise InputError(
        "the proxy settings cannot be used; HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must each be unset, or an "
        "http://, https:// or socks5:// address, and NO_PROXY must list host names"
    )


def _is_untrusted(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _json(response: httpx.Response) -> dict[str, Any] | None:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _failure(state: tenacity.RetryCallState) -> object:
    return state.outcome.exception() if state.outcome else None


def _report_retry(state: tenacity.RetryCallState) -> None:
    _log.warning("Trying again in %g s: %s", state.upcoming_sleep, _failure(state))


def _give_up(state: tenacity.RetryCallState) -> None:
    raise ServerError(f"gave up after {state.attempt_number} tries: {_failure(state)}")
