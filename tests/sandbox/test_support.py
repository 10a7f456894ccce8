import os
import pwd
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from tests.support import eventually, wait_for


def test_tests_cannot_see_the_developers_cluster_or_files():
    assert Path(os.environ["KUBECONFIG"]).read_text() == ""
    assert "KUBERNETES_SERVICE_HOST" not in os.environ
    assert Path.home() != Path(pwd.getpwuid(os.getuid()).pw_dir)
    assert user_cache_path("kubewright").is_relative_to(Path.home())


async def test_eventually_returns_the_first_truthy_result():
    results = iter([None, "fails", [], "done"])

    async def check():
        result = next(results)
        assert result != "fails"
        return result

    assert await eventually(check) == "done"


async def test_a_timeout_shows_the_last_value_or_error():
    def check():
        raise AssertionError("still two pods")

    with pytest.raises(AssertionError, match=r"last returned \[\]"):
        await eventually(list, timeout=0)
    with pytest.raises(AssertionError, match="still two pods"):
        wait_for(check, timeout=0)
