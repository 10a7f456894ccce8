import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  closeCompletion,
  type CompletionContext,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { type Diagnostic, linter, setDiagnostics } from "@codemirror/lint";
import { EditorState, type Text } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { call } from "../common/api";
import { SYNTAX, tokensIn } from "../common/code";
import type { Place } from "../common/types";

const colours = EditorView.decorations.compute(["doc"], ({ doc }) =>
  Decoration.set(
    [...tokensIn(doc.toString(), SYNTAX.query)].map(({ from, to, role }) =>
      Decoration.mark({ class: `t-${role}` }).range(from, to),
    ),
  ),
);

async function complete(context: CompletionContext) {
  if (!context.explicit && !context.matchBefore(/[\w:.]/)) return null;
  const { state, pos } = context;
  const cursor = { before: state.sliceDoc(0, pos), after: state.sliceDoc(pos) };
  const found = await call<{ typed: string; choices: string[] }>("page/complete", cursor).catch(
    () => null,
  );
  // Once a word is whole, Enter must start a new line.
  if (!found || (!context.explicit && found.choices.includes(found.typed))) return null;
  const options = found.choices.map((label) => ({ label }));
  return { from: pos - found.typed.length, options, filter: false };
}

/** The server counts characters, and the editor UTF-16 units. */
function diagnosticAt(doc: Text, { line, column, length, message }: Place): Diagnostic {
  const start = doc.line(Math.min(line, doc.lines)).from;
  const characters = [...doc.sliceString(start)];
  const offset = (n: number) => start + characters.slice(0, n).join("").length;
  return { from: offset(column - 1), to: offset(column - 1 + length), severity: "error", message };
}

export class Editor {
  private readonly view: EditorView;
  private failed?: { query: string; at: Place };

  constructor(parent: HTMLElement, onRun: () => void) {
    const run = (view: EditorView) => (closeCompletion(view), onRun(), true);
    const extensions = [
      EditorView.cspNonce.of(document.querySelector<HTMLElement>("[nonce]")!.nonce!),
      EditorView.contentAttributes.of({ "aria-label": "Query" }),
      EditorView.lineWrapping,
      EditorState.languageData.of(() => [{ commentTokens: { line: "//" } }]),
      placeholder("MATCH (p:Pod) RETURN p"),
      lineNumbers(),
      history(),
      colours,
      closeBrackets(),
      autocompletion({ override: [complete], icons: false }),
      linter(({ state }) => this.check(state.doc), { delay: 600 }),
      keymap.of([
        { key: "Mod-Enter", run },
        { key: "Tab", run: acceptCompletion },
        ...closeBracketsKeymap,
        ...defaultKeymap,
        ...historyKeymap,
      ]),
    ];
    this.view = new EditorView({ parent, extensions });
    this.view.focus();
  }

  get text() {
    return this.view.state.doc.toString();
  }

  set text(insert: string) {
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    this.view.dispatch({ changes, selection: { anchor: insert.length } });
  }

  /** Marks where a run of this query failed, unless it has been edited since. */
  mark(query: string, at?: Place) {
    this.failed = at && { query, at };
    if (query !== this.text) return;
    const { state } = this.view;
    this.view.dispatch(setDiagnostics(state, at ? [diagnosticAt(state.doc, at)] : []));
  }

  private async check(doc: Text) {
    const query = doc.toString();
    const { at } = await call<{ at?: Place }>("page/check", { query, namespace: "" }).catch(() => ({
      at: undefined,
    }));
    if (this.failed?.query === query) return [diagnosticAt(doc, this.failed.at)];
    // A query that merely stops short is still being typed.
    return at ? [diagnosticAt(doc, at)].filter(({ from }) => from < query.trimEnd().length) : [];
  }
}
