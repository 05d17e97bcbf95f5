"""An agent's config file, as the course issues it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import httpx
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, SecretStr

from trackdown.aisysproj.wire import Dialect
from trackdown.core.storage.documents import JSON, lower_keys, parse_json, validate
from trackdown.core.storage.files import PathLike, blaming, read_text


def _server_address(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise ValueError("is not a valid address") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must start with https:// or http://, and name a host")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("must hold no user name, password, query or fragment")
    return str(url).rstrip("/")


class _File(BaseModel):
    url: Annotated[str, AfterValidator(_server_address)]
    env: str = Field(validation_alias=AliasChoices("env", "tournament"), min_length=1)
    agent: str = Field(validation_alias=AliasChoices("agent", "name"), min_length=1)
    pwd: SecretStr = Field(min_length=1)
    protocol_version: Literal[0, 1] = Field(1, validation_alias=AliasChoices("protocol_version", "protocol-version"))
    single_request: bool = Field(default=False, validation_alias=AliasChoices("single-request", "single_request"))
    cave: Any = None


@dataclass(frozen=True)
class Config:
    """Where to play, as whom, and in which dialect. The password is masked wherever it is printed.

    `cave` is the arena's addition to the file: the rules of an environment that is not the course's.
    """

    url: str
    environment: str
    agent: str
    password: SecretStr
    dialect: Dialect = Dialect.V1
    single_request: bool = False
    cave: Any = None

    @classmethod
    def load(cls, path: PathLike, *, dialect: Dialect | None = None) -> "Config":
        """Read a JSON config file. Its fields tell the dialect, unless one is given."""
        with blaming(path):
            return cls.from_json(parse_json(read_text(path)), dialect=dialect)

    def to_json(self) -> dict[str, Any]:
        """The content of a config file, which holds the password in the clear."""
        place, name = ("tournament", "name") if self.dialect is Dialect.Y2022 else ("env", "agent")
        fields = {"url": self.url, place: self.environment, name: self.agent, "pwd": self.password.get_secret_value()}
        version = {} if self.dialect is Dialect.Y2022 else {"protocol_version": int(self.dialect)}
        single = {"single-request": True} if self.single_request else {}
        return fields | version | single | ({"cave": self.cave} if self.cave else {})

    @classmethod
    def from_json(cls, document: JSON, *, dialect: Dialect | None = None) -> "Config":
        """Build a config from a file's content."""
        fields = lower_keys(document)
        file = validate(_File, fields)
        implied = Dialect.Y2022 if "tournament" in fields else Dialect(str(file.protocol_version))
        return cls(
            file.url, file.env, file.agent, file.pwd, Dialect(dialect or implied), file.single_request, file.cave
        )
