import codecs
import os

import pytest
import yaml

from kubewright.kube.auth.config import load_config
from kubewright.kube.network.proxies import proxy_for
from kubewright.model.errors import KubewrightError


def kubeconfig(path, name, server="https://one.test", user=None, **more):
    document = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": "c", "user": "u", "namespace": name}}],
        "clusters": [{"name": "c", "cluster": {"server": server, **more}}],
        "users": [{"name": "u", "user": user}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(document))
    return path


def test_the_first_file_to_define_a_name_wins(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    first = kubeconfig(tmp_path / "first", "a")
    second = kubeconfig(tmp_path / "second", "b", "https://two.test", {"token": "t"})
    listed = ["", tmp_path / "missing", tmp_path / "empty", first, second]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, listed)))
    assert load_config().context == "a"
    other = load_config(context="b")
    assert (other.namespace, other.server, other.user.token) == ("b", "https://one.test", "")
    assert load_config(second).server == "https://two.test"


def test_sources_are_tried_in_order(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG")
    with pytest.raises(KubewrightError, match=r"no kubeconfig at ~/\.kube/config"):
        load_config()
    home = kubeconfig(tmp_path / ".kube" / "config", "home")
    assert load_config().context == "home"
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "listed"))
    with pytest.raises(KubewrightError, match="listed"):
        load_config()
    kubeconfig(tmp_path / "listed", "listed")
    monkeypatch.setattr("kubewright.kube.auth.config.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    assert load_config().context == "listed"
    (tmp_path / "token").write_text("t")
    assert load_config().context == "listed"
    assert load_config(context="listed").context == "listed"
    assert load_config(home).context == "home"
    monkeypatch.setenv("KUBECONFIG", "")
    assert load_config().context == "home"
    for without_a_cluster in (lambda: home.write_text("kind: Config\n"), home.unlink):
        without_a_cluster()
        assert (load_config().server, load_config().namespace) == ("https://[fd00::1]:443", "")


def test_a_pod_never_stands_in_for_a_cluster_that_was_named(tmp_path, monkeypatch):
    monkeypatch.setattr("kubewright.kube.auth.config.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    (tmp_path / "token").write_text("t")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "staging"))
    with pytest.raises(KubewrightError, match=r"no kubeconfig at .*staging.*unset KUBECONFIG"):
        load_config()
    (tmp_path / "staging").touch()
    with pytest.raises(KubewrightError, match="no current context"):
        load_config()
    monkeypatch.delenv("KUBECONFIG")
    with pytest.raises(KubewrightError, match="no kubeconfig at"):
        load_config(context="staging")
    assert load_config().context == "in-cluster"


@pytest.mark.parametrize("shape", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_work_within_the_limit_of_any_file(tmp_path, shape):
    path = kubeconfig(tmp_path / "config", "a")
    clean, text = load_config(path), path.read_text() + "a0: &a0 {a: b}\n"
    lines = [f"a{n}: &a{n} " + shape.format(f"*a{n - 1}, " * 10) + "\n" for n in range(1, 12)]
    path.write_text(text + lines[0])
    assert load_config(path) == clean
    path.write_text(text + "".join(lines))
    with pytest.raises(KubewrightError, match="aliases may add at most"):
        load_config(path)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: f"# mine\n---\n---\n{text}preferences: {{}}\n---\n".encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "comments and empty documents"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, save):
    path = kubeconfig(tmp_path / "config", "a")
    clean = load_config(path)
    path.write_bytes(save(path.read_text()))
    assert load_config(path) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("users:\n- user: {token: hunter2: x\n", "not valid YAML at line 2"),
        ("users: !hunter2 x", "not valid YAML"),
        ("users: [{user: {token: [hunter2]}}]", r"users\[0\]\.user\.token"),
        ("hunter2", "Expected `object`"),
        ("users: [{name: u}, {name: u}]", "defines u twice"),
        ("contexts: [{name: prod}]", r"no current context.*\(prod\)"),
        ("{current-context: prd, contexts: [{name: prod}]}", "did you mean prod"),
        ("{current-context: a, contexts: [{name: a, context: {cluster: c}}]}", "missing cluster"),
    ],
)
def test_a_broken_file_is_explained_without_quoting_it(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    with pytest.raises(KubewrightError, match=message) as failure:
        load_config(tmp_path / "config")
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("server", ["", "ftp://a", "https://a:x", "https://me:hunter2@a"])
def test_a_server_must_be_a_plain_url(tmp_path, server):
    with pytest.raises(KubewrightError, match=r"must look like https://HOST\[:PORT\]$"):
        load_config(kubeconfig(tmp_path / "config", "a", server))


def test_an_authority_is_never_silently_ignored(tmp_path):
    both = {"certificate-authority": "ca", "insecure-skip-tls-verify": True}
    with pytest.raises(KubewrightError, match="remove one"):
        load_config(kubeconfig(tmp_path / "config", "a", **both))


def test_printing_a_config_shows_no_credential(tmp_path):
    config = load_config(kubeconfig(tmp_path / "config", "a", user={"token": "hunter2"}))
    assert config.user.token == "hunter2"
    assert "hunter2" not in f"{config} {config.user}"


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.corp.test", "", True),
        ("api.corp.test", "other.test, CORP.test", False),
        ("api.corp.test", ".corp.test", False),
        ("api.corp.test", "*.corp.test", False),
        ("api.corp.test", "orp.test", True),
        ("api.corp.test:6443", "api.corp.test:6443", False),
        ("api.corp.test", "api.corp.test:6443", True),
        ("api.corp.test", "*", False),
        ("10.96.0.1", "10.96.0.0/12", False),
        ("10.96.0.1", "10.0.0.0/16", True),
        ("[fd00::1]", "fd00::/8", False),
        ("127.0.0.1:6443", "", False),
        ("localhost", "", False),
    ],
)
def test_the_environment_chooses_the_proxy(monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert str(proxy_for(f"https://{server}")) == ("http://proxy.test:3128" if proxied else "None")
    assert proxy_for(f"https://{server}", "own.test") == "http://own.test"


def test_an_unsupported_proxy_is_refused():
    with pytest.raises(KubewrightError, match="a proxy must look like"):
        proxy_for("https://a.test", "socks5://proxy.test")
