from trackdown.arena import served

URL = "http://127.0.0.1:8123"


def test_an_id_stands_for_its_arena_while_that_is_served(cli, tmp_path):
    add = "arena", "add-agent", "debug"
    with served.announced(path := tmp_path / "my class.db", URL) as server_id:
        assert cli(*add, "first", "--server", server_id).json["url"].rstrip("/") == URL
        assert "example" in cli(*add, "second", "--server", server_id, "--url", "https://example.org").json["url"]
        assert "give one of them" in cli(*add, "third", "--server", server_id, "--db", "other.db").err
    assert [row["agent"] for row in cli("arena", "export", "--json", "--db", path).json] == ["first", "second"]
    for unknown in server_id, "", "../x":
        refusal = cli(*add, "late", "--server", unknown)
        assert (refusal.code, "you run no server" in refusal.err) == (2, True)


def test_an_arena_is_served_without_a_cache(monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRACKDOWN_CACHE", str(tmp_path / "file"))
    with served.announced(tmp_path / "arena.db", URL) as server_id:
        assert server_id is None
    assert "TRACKDOWN_CACHE" in caplog.text
