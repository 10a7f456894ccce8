"""kanidm.md from top to bottom, with this cluster's image and a quicker backup schedule."""

import re

import pytest

from tests.manual.pages import blocks
from tests.support import apply, wait_for

pytestmark = pytest.mark.timeout(1200)


def test_the_manual_leads_from_a_first_server_to_a_restore(own_site, cluster, tmp_path):
    site = own_site
    _, start, _, _, rotate, restore = blocks("kanidm.md", "sh")
    server, _, identities = blocks("kanidm.md", "yaml")
    server = re.sub("image: .*", f"image: {site.images.server}", server)
    (tmp_path / "idm.yaml").write_text(server.replace("0 2 * * *", '"*/10 * * * * *"'))

    def shell(script, **variables):
        return cluster.shell(script, site.namespace, tmp_path, **variables)

    assert shell(start).endswith(site.secret("my-idm-admin-passwords")["IDM_ADMIN_PASSWORD"])

    apply(cluster, identities, namespace=site.namespace)
    for kind, name in (("person", "on-call"), ("kanidmgroup", "editors"), ("oauth2", "wiki")):
        site.says(kind, name)
    before = site.secret("wiki-kanidm-oauth2-credentials")
    shell(rotate)
    wait_for(lambda: site.secret("wiki-kanidm-oauth2-credentials") != before)

    def latest_backup():
        log = site.kubectl("logs", "my-idm-default-0")
        return re.findall(r"/data/backups/(backup-\S+\.json\S*) successfully", log)[-1:]

    [file] = wait_for(latest_backup, 60)
    assert "condition met" in shell(restore, FILE=file)
    site.says("oauth2", "wiki")
