"""The domain's display name and logo."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Web

from kubewright.operators.kanidm.images import ImageFile
from tests.operators.kanidm.admin import admin_of


def logo(width):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}"></svg>'.encode()


@pytest.fixture
async def admin(kanidm_server):
    async with admin_of(kanidm_server, "admin") as made:
        yield made
        await made.set_domain_image(None)


@pytest.fixture
async def url():
    """Followed by a number, it gives a logo that wide."""

    async def answer(request):
        return web.Response(body=logo(request.match_info["width"]), content_type="image/svg+xml")

    app = web.Application()
    app.router.add_get(r"/{width:\d+}", answer)
    async with Web(app) as server:
        yield str(server.make_url("/"))


async def test_it_is_set_repaired_and_removed(admin, url, served_site):
    site = served_site
    await site.add_kanidm(domainAppearance={"displayName": "Example", "image": {"url": f"{url}1"}})
    assert (await site.comes_to()).status.domain_appearance_image.url == f"{url}1"
    first = await admin.domain()
    assert first["domain_display_name"] == ["Example"] and first["image"]
    await site.check_settled()

    await admin.set_domain_display_name("By hand")
    await admin.set_domain_image(None)
    await site.run_again()
    repaired = await admin.domain()
    assert (repaired["domain_display_name"], repaired["image"]) == (["Example"], first["image"])

    await site.change("ReconcileFailed", "HTTP 404", domainAppearance={"image": {"url": f"{url}x"}})
    assert (await admin.domain())["image"] == first["image"]
    await site.change(domainAppearance={"image": {"url": f"{url}2"}})
    assert (await admin.domain())["image"] not in ([], first["image"])
    assert (await site.change(domainAppearance=None)).status.domain_appearance_image is None
    assert (await admin.domain())["image"] == []


async def test_a_logo_set_by_hand_stays(admin, served_site):
    await admin.set_domain_image(ImageFile(logo(3), "image/svg+xml", "logo.svg"))
    await served_site.add_kanidm(domainAppearance={"displayName": "Other"})
    await served_site.comes_to()
    domain = await admin.domain()
    assert domain["domain_display_name"] == ["Other"] and domain["image"]
