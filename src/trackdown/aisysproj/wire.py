"""The messages of the protocol. Version 1's are the common form; the older dialects are translated."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr
from pydantic_core import to_json

from trackdown.core.errors import InputError
from trackdown.core.storage.documents import JSON, validate


class Dialect(StrEnum):
    """The three forms of the protocol."""

    V1 = "1"
    V0 = "0"
    Y2022 = "2022"


class _Wire(BaseModel):
    """What a server says is read leniently. What a client says is not: the official server refuses a numeric run."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class Action(BaseModel):
    """The answer to one action request."""

    run: str
    act_no: int
    action: JSON


class ActionRequest(_Wire):
    """The server's question: what to do at one point of one run."""

    run: str
    act_no: int
    percept: JSON


class Message(_Wire):
    """An error, warning or piece of information from the server."""

    type: str
    content: str
    run: str | None = None


class Request(BaseModel):
    """What a client sends."""

    agent: str
    pwd: SecretStr
    actions: list[Action] = []
    parallel_runs: bool = True
    to_abandon: list[str] = []
    client: str = ""


class Reply(_Wire):
    """What a server answers. Only version 1 carries `active_runs` and `finished_runs`."""

    action_requests: list[ActionRequest]
    active_runs: list[str] = []
    messages: list[Message] = []
    # The official docs show an empty one as a list.
    finished_runs: Annotated[dict[str, Any], BeforeValidator(lambda given: given or {})] = {}


class Standing(_Wire):
    """An agent's results. Its `rating` is its best mean over a window of runs, and counts once it is `complete`."""

    rating: float = Field(allow_inf_nan=False)
    complete: bool = Field(alias="fully-evaluated")
    runs: int = Field(alias="total-runs")


class _OldActionRequest(_Wire):
    ticket: str = Field(validation_alias=AliasChoices("run", "id"), pattern=r"^.+#[0-9]{1,9}$")
    percept: JSON = Field(validation_alias=AliasChoices("percept", "content"))


class _OldReply(_Wire):
    action_requests: list[_OldActionRequest] = Field(alias="action-requests")
    errors: list[str] = []
    messages: list[str] = []


# What each older dialect calls the agent, an action's ticket, and the wish for one run at a time.
_OLD_NAMES = {Dialect.V0: ("agent", "run", "single_request"), Dialect.Y2022: ("name", "id", "single-request")}


def write_request(request: Request, dialect: Dialect) -> dict[str, Any]:
    """A request's JSON body, which holds the password in the clear."""
    password = {"pwd": request.pwd.get_secret_value()}
    if dialect is Dialect.V1:
        return {"protocol_version": 1, **request.model_dump(), **password}
    agent, ticket, single = _OLD_NAMES[dialect]
    actions = [{ticket: f"{each.run}#{each.act_no}", "action": each.action} for each in request.actions]
    return {agent: request.agent, **password, "actions": actions} | ({} if request.parallel_runs else {single: True})


def read_reply(body: JSON, dialect: Dialect) -> Reply:
    """Check a reply's JSON body."""
    if dialect is Dialect.V1:
        return validate(Reply, body)
    old = validate(_OldReply, body)
    tickets = [(*each.ticket.rsplit("#", 1), each.percept) for each in old.action_requests]
    return Reply(
        action_requests=[ActionRequest(run=run, act_no=int(number), percept=seen) for run, number, seen in tickets],
        messages=[Message(type="error", content=text) for text in old.errors]
        + [Message(type="info", content=text) for text in old.messages],
    )


_TICKET = r"^[0-9]{1,18}#[0-9]{1,9}$"


class _Action0(BaseModel):
    run: str = Field(pattern=_TICKET)
    action: JSON


class _Request0(BaseModel):
    agent: str
    pwd: SecretStr
    actions: list[_Action0] = []
    single_request: bool = False


class _Action2022(BaseModel):
    run: str = Field(validation_alias=AliasChoices("id", "run"), pattern=_TICKET)
    action: JSON


class _Request2022(BaseModel):
    agent: str = Field(validation_alias="name")
    pwd: SecretStr
    actions: list[_Action2022] = []
    single_request: bool = Field(default=False, validation_alias=AliasChoices("single-request", "single_request"))


def read_request(body: JSON) -> tuple[Request, Dialect]:
    """Check a request's JSON body, and tell its dialect."""
    version = body.get("protocol_version", 0) if isinstance(body, dict) else 0
    if version == 1:
        return validate(Request, body), Dialect.V1
    if version != 0:
        raise InputError(f"unsupported protocol version {str(version)[:20]}")
    dialect = Dialect.Y2022 if isinstance(body, dict) and "name" in body and "agent" not in body else Dialect.V0
    old = validate(_Request0, body) if dialect is Dialect.V0 else validate(_Request2022, body)
    tickets = [(*each.run.split("#"), each.action) for each in old.actions]
    actions = [Action(run=run, act_no=int(number), action=action) for run, number, action in tickets]
    request = Request(agent=old.agent, pwd=old.pwd, actions=actions, parallel_runs=not old.single_request)
    return request, dialect


def write_reply(reply: Reply, dialect: Dialect) -> bytes:
    """A reply's body."""
    return to_json(reply if dialect is Dialect.V1 else _old_reply(reply, dialect))


def _old_reply(reply: Reply, dialect: Dialect) -> JSON:
    ticket, percept = ("run", "percept") if dialect is Dialect.V0 else ("id", "content")
    texts = [
        (each.type == "error", f"{each.type}: {'' if each.run is None else f'Run {each.run}: '}{each.content}")
        for each in reply.messages
    ]
    return {
        "action-requests": [
            {ticket: f"{each.run}#{each.act_no}", percept: each.percept} for each in reply.action_requests
        ],
        "errors": [text for is_error, text in texts if is_error],
        "messages": [text for is_error, text in texts if not is_error],
    }
