import asyncio
import contextlib
import json
from urllib.parse import urlsplit

import pytest
from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from refsep import InputError
from refsep.widgets.annotator.server import Site, serve
from refsep.widgets.annotator.workspace import Workspace


@pytest.fixture
def run_with_site(photo_path):
    """Await `check(site)` with a site on a free loopback port."""

    async def run(check):
        with contextlib.closing(Site(Workspace(photo_path))) as site:
            await check(site)

    return lambda check: asyncio.run(run(check))


async def fetch_status(url, **headers):
    return (await AsyncHTTPClient().fetch(url, headers=headers, raise_error=False)).code


def get_socket_url(site):
    return site.url.replace("http", "ws").replace("/?", "/socket?")


def test_the_page_needs_the_token_or_an_unused_ticket(run_with_site):
    async def check(site):
        address = site.url.partition("?")[0]
        assert urlsplit(address).hostname == "127.0.0.1"
        urls = address, f"{address}?token=%C3%A9", site.url, site.ticket_url, site.ticket_url
        assert [await fetch_status(url) for url in urls] == [403, 403, 200, 200, 403]
        assert await fetch_status(f"{address}?ticket=") == 403

    run_with_site(check)


def test_a_foreign_host_header_is_refused_despite_the_token(run_with_site):
    async def check(site):
        port = urlsplit(site.url).port
        assert await fetch_status(site.url, Host=f"localhost:{port}") == 200
        for host in f"elsewhere.invalid:{port}", "127.0.0.1.elsewhere.invalid":
            assert await fetch_status(site.url, Host=host) == 403
            headers = {"Host": host, "Origin": f"http://{host}"}
            with pytest.raises(HTTPClientError, match="403"):
                await websocket_connect(HTTPRequest(get_socket_url(site), headers=headers))

    run_with_site(check)


def test_the_socket_needs_the_token_and_the_same_origin(run_with_site):
    async def check(site):
        url = get_socket_url(site)
        for request in url[:-1], HTTPRequest(url, headers={"Origin": "http://elsewhere.invalid"}):
            with pytest.raises(HTTPClientError, match="403"):
                await websocket_connect(request)
        socket = await websocket_connect(url)
        await socket.write_message('{"type": "hello"}')
        while (message := json.loads(await socket.read_message()))["type"] != "workspace":
            pass
        assert message["photos"] == [{"id": 0, "name": "window.png"}]
        socket.close()

    run_with_site(check)


def test_a_busy_port_is_reported(run_with_site):
    async def check(site):
        with pytest.raises(InputError, match="cannot be used"):
            Site(site.workspace, urlsplit(site.url).port)

    run_with_site(check)


def test_a_damaged_annotation_file_is_reported_before_serving(photo_path):
    photo_path.with_name("window.refsep.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        serve([photo_path], open_browser=False)
