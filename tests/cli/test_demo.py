import subprocess
import sys


def test_the_demo_shows_rules_acting_and_cleans_up(servers, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    ran = subprocess.run(
        [sys.executable, "-m", "kubewright", "demo"], text=True, capture_output=True
    )
    assert ran.returncode == 0, ran.stderr
    lines = [" ".join(line.split()) for line in ran.stdout.splitlines()]
    assert {"shop green", "shop blue", "web 1", "forgotten 0"} <= set(lines)
    assert (
        "typo False onCreate: line 1, column 23: unknown variable pdo; did you mean pod?" in lines
    )
    assert "denied the request: shop.example.com belongs to shop" in ran.stdout
    assert list(tmp_path.iterdir()) == []
