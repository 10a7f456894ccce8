"""The alerts and the dashboard, in a real Prometheus that reads a real operator."""

import json
import re
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml

from tests.e2e.harness.programs import downloaded
from tests.install.scenario import rule
from tests.install.test_chart import render
from tests.support import apply, free_port, wait_for

NAME = "kw-kubewright"
VALUES = {
    "metrics": {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")}
}


@contextmanager
def prometheus(folder, scrape, alerts):
    """Gives a function that asks its API, and returns None until it answers."""
    often = {"scrape_interval": "250ms", "evaluation_interval": "250ms", "scrape_timeout": "250ms"}
    config = {"global": often, "rule_files": ["alerts.yaml"], "scrape_configs": [scrape]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "alerts.yaml").write_text(yaml.safe_dump(alerts))
    address = f"127.0.0.1:{free_port()}"

    def ask(path, **parameters):
        url = f"http://{address}/api/v1/{path}?{urlencode(parameters)}"
        with suppress(OSError), build_opener(ProxyHandler({})).open(url) as answer:
            return json.load(answer)["data"]

    program = downloaded("prometheus", "2.34.0") / "prometheus"
    with subprocess.Popen([program, f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            yield ask
        finally:
            process.kill()


def test_every_query_reads_what_the_operator_exports(stage, home, namespace, tmp_path):
    objects = render(VALUES)
    alerts = objects["PrometheusRule", NAME]["spec"]
    dashboard = json.loads(objects["ConfigMap", f"{NAME}-dashboard"]["data"]["kubewright.json"])
    panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    conditions = [each["expr"] for group in alerts["groups"] for each in group["rules"]]
    monitor = objects["ServiceMonitor", NAME]["spec"]
    (endpoint,) = monitor["endpoints"]
    service = objects["Service", f"{NAME}-dynamic-metrics"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]

    stage.install(home)
    binding = ["clusterrolebinding", namespace, f"--clusterrole={NAME}-metrics-reader"]
    stage.kubectl("create", *binding, f"--serviceaccount={namespace}:default")
    token = stage.kubectl("create", "token", "default", "-n", namespace).stdout.strip()
    forbidden = "MATCH (s:Secret) RETURN s.name;"
    failing = rule("failing", resourceKind="services", onCreate=forbidden)
    policy = rule("policy", resourceKind="services", enforcement="Warn", namespace=namespace)
    policy["spec"]["validate"] = 'RETURN "found" AS message'
    apply(stage, failing, policy, namespace=namespace)

    with stage.running(home) as port:
        scrape = {
            "job_name": service["metadata"]["labels"][monitor["jobLabel"]],
            "scheme": endpoint["scheme"],
            "honor_labels": endpoint["honorLabels"],
            "bearer_token": token,
            "tls_config": {"insecure_skip_verify": endpoint["tlsConfig"]["insecureSkipVerify"]},
            "static_configs": [{"targets": [f"127.0.0.1:{port}"], "labels": {"pod": "one"}}],
        }
        with prometheus(tmp_path, scrape, alerts) as ask:

            def every_metric_and_label_exists():
                for query in panels + conditions:
                    grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
                    selectors = re.findall(r"(\w+)\{(.*?)\}", query)
                    assert selectors, query
                    for metric, matchers in selectors:
                        labels = ask("labels", **{"match[]": metric}) or []
                        assert set(labels) >= {*grouped, *re.findall(r"(\w+)=", matchers)}, query
                return True

            def every_panel_has_data():
                for query in panels:
                    found = ask("query", query=query.replace("$__rate_interval", "1m"))
                    assert found and found["result"], query
                return True

            def only_the_failing_rule_raises_an_alert():
                raised = [each["annotations"]["summary"] for each in ask("alerts")["alerts"]]
                assert raised == [f"The rule {namespace}/failing keeps failing."]
                return True

            wait_for(every_metric_and_label_exists, 40)
            wait_for(every_panel_has_data)
            wait_for(only_the_failing_rule_raises_an_alert)
