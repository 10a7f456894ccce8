"""Completion in each shell. It downloads three of them: `make try-manual`."""

import shlex

import pytest

from tests.e2e.harness.programs import downloaded
from tests.manual.checklists import COMPLETING, Checklist
from tests.manual.terminal import Terminal

pytestmark = pytest.mark.timeout(600)


def test_each_shell_completes_a_command(servers, tmp_path):
    with Terminal(tmp_path) as terminal, Checklist(terminal, COMPLETING) as manual:

        def offers(shell, before, command, after):
            script = "\n".join([before, manual.take(command), after])
            return terminal.run(f"{shell} -c {shlex.quote(script)}")

        ask = "COMP_WORDS=(kubewright qu); COMP_CWORD=1; _kubewright_completion kubewright"
        bash = 'eval "$(kubewright completion bash)"'
        assert offers("bash", "", bash, f"{ask}; echo $COMPREPLY").strip() == "query"

        # zsh's `_arguments` works only at a prompt, so this one prints what it is given.
        ask = '_arguments() { echo "$@"; }; words=(kubewright qu) CURRENT=2; $_comps[kubewright]'
        zsh, start = downloaded("zsh", "5.9") / "zsh", "autoload compinit; compinit -u"
        assert '"query":' in offers(zsh, start, 'eval "$(kubewright completion zsh)"', ask)

        fish, ask = downloaded("fish", "4.6.0") / "fish", "complete -C 'kubewright qu'"
        assert offers(fish, "", "kubewright completion fish | source", ask).startswith("query\t")

        command = "kubewright completion powershell | Out-String | Invoke-Expression"
        ask = "(TabExpansion2 'kubewright qu' 13).CompletionMatches.CompletionText"
        folder = downloaded("powershell", "7.6.6")
        pwsh = f"DOTNET_ROOT={folder.parent}/lib/dotnet POWERSHELL_TELEMETRY_OPTOUT=1 {folder}/pwsh"
        assert offers(pwsh, "", command, ask).split() == ["query"]
