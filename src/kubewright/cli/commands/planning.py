"""Prints what rules would change."""

import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.cli.input.query_source import QuerySource, open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags
from kubewright.cli.output.diffs import print_differences
from kubewright.cli.output.terminal import Style, say, say_error
from kubewright.engine.execute.decision import MAX_ROWS
from kubewright.kube.manifests import Manifest
from kubewright.kube.manifests.documents import STDIN, origin_of
from kubewright.model.errors import Forbidden, KubewrightError, NotFound
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.api import is_policy, rule_ref
from kubewright.operators.dynamic.ha.liveness import NO_OPERATOR, RuleStates
from kubewright.operators.dynamic.plan import Forecast, forecast, progress_so_far
from kubewright.operators.dynamic.rights import RuleRights, missing_rights
from kubewright.operators.dynamic.rule import CompiledRule, RuleTarget, prepare
from kubewright.operators.dynamic.rule_files import is_rule, target_of, where, with_caret
from kubewright.operators.dynamic.state.records import Records

_VERBS = {"created": "create", "patched": "change", "deleted": "delete"}


async def print_plans(
    options: GlobalFlags,
    files: Sequence[str],
    sources: Sequence[str] | None,
    event: str | None,
    max_rows: int | None,
) -> bool:
    """False if a run would fail."""
    if "-" in files and "-" in (sources or ()):
        raise KubewrightError("stdin can hold the rule or the manifests, but not both")
    rules = list(filter(is_rule, read_manifests(files)))
    if not rules:
        raise KubewrightError(f"there is no DynamicOperator in {', '.join(files)}")
    custom = load_custom_relationships(options.relationships)
    succeeds = True
    async with open_source(options, sources) as source:
        for manifest in rules:
            try:
                target = target_of(manifest, source.namespace or "default")
                records = await _progress(target, source)
                acting = source.impersonating(target.identity)
                preview, limit = acting.preview(), max_rows or MAX_ROWS
                compiled = await prepare(target, acting.fresh_reader(), custom)
                await _tell_missing_rights(compiled, acting, manifest)
                found = await forecast(
                    compiled,
                    acting.fresh_reader,
                    preview,
                    records,
                    event,
                    limit,
                    source.fresh_reader(),
                )
            except KubewrightError as error:
                raise KubewrightError(f"{where(manifest)}: {with_caret(error)}") from None
            print_differences(preview.differences, sys.stdout)
            sys.stdout.flush()
            _summarise(target, found, Counter(each.action for each in preview.differences))
            later = [
                t.field for t in compiled[0].triggers if not (t.reconciles or t.outlives_object)
            ]
            if later and not event:
                say(f"{' and '.join(later)} would run later; see that with --event {later[0]}")
            if is_policy(target.spec.to_dict()):
                say("validate and mutate change no stored object; see them with `kubewright scan`")
            await _tell_if_nobody_runs_it(target, source)
            succeeds &= not found.failures
    return succeeds


async def _tell_missing_rights(
    rules: Sequence[CompiledRule], acting: QuerySource, manifest: Manifest
) -> None:
    """Also those for which today's objects would give no cause."""
    target = rules[0].target
    if not (acting.client and target.identity):
        return
    needed = RuleRights(rules, await acting.client.catalog()).needed
    missing = await missing_rights(acting.client, needed)
    for subject, rights in groupby(missing, lambda each: each.subject):
        verbs = ", ".join(each.verb for each in rights)
        say(f"warning: {target.spec.service_account_name} may not {verbs} {subject}", Style.YELLOW)
    if missing:
        file = "-" if manifest.origin == origin_of(STDIN) else manifest.origin
        say(f"To grant that: kubewright rbac -f {shlex.quote(file)} | kubectl apply -f -")


async def _tell_if_nobody_runs_it(target: RuleTarget, source: QuerySource) -> None:
    """Of a rule that is installed. A plan could otherwise be taken for what is about to happen."""
    reader = source.fresh_reader()
    with suppress(Forbidden, NotFound):
        if source.client and (rule := await read_one(reader, rule_ref(target.name))):
            state = await RuleStates(reader).of(rule)
            if state.reason == NO_OPERATOR:
                say(f"warning: {state.message}", Style.YELLOW)


async def _progress(target: RuleTarget, source: QuerySource) -> Records:
    records = await progress_so_far(target, source.fresh_reader()) if source.client else Records()
    if records is None:
        warning = "you may not read the rule's progress, so this is planned as a new rule"
        say(f"warning: {warning}, with nothing to prune", Style.YELLOW)
    return records or Records()


def _summarise(target: RuleTarget, found: Forecast, counts: Counter[str]) -> None:
    for note in found.notes:
        say(f"note: {note}", Style.YELLOW)
    for failure in found.failures:
        say_error(failure)
    changes = ", ".join(f"{counts[action]} to {verb}" for action, verb in _VERBS.items())
    objects = f"{found.watched} object{'s' * (found.watched != 1)}"
    say(f"{target.name} watches {objects}: {changes}")
    if target.spec.suspend or target.spec.dry_run:
        say(f"while {'suspend' if target.spec.suspend else 'dryRun'} is set, it changes nothing")
