/** Coloured text. It only ever makes text nodes, so no object's content can become markup. */
import { useMemo } from "preact/hooks";

/** Each named group is the class of what it matches. */
export const SYNTAX = {
  query: new RegExp(
    [
      /(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$(?![^])))/,
      /(?<string>"(?:[^"\\]|\\[^])*"?|'(?:[^'\\]|\\[^])*'?)/,
      /(?<kind>(?<=\(\s{0,9}[\w-]{0,99}\s{0,9}:\s{0,9})[\w.-]+)/,
      /(?<plain>`[^`\n]*`|(?<=\.)(?:[\w/-]|\\\.)+)/,
      /(?<keyword>\b(?:match|optional|where|return|with|unwind|create|merge|set|keep|override|wait|until|remove|delete|detach|evict|call|union|explain|order|by|asc|desc|skip|offset|limit|distinct|as|and|or|xor|not|in|is|contains|starts|ends|case|when|then|else|end)\b(?!\s*[:.]))/,
      /(?<number>\b(?:\d+(?:\.\d+)?|true|false|null)\b)/,
      /(?<key>\b\w+(?=[({]))/,
    ]
      .map((each) => each.source)
      .join("|"),
    "gim",
  ),
  json: /(?<key>"(?:[^"\\]|\\.)*"(?=:))|(?<string>"(?:[^"\\]|\\.)*")|(?<number>[-\w][\w.+-]*)/g,
  yaml: /(?<key>(?<=^[ -]{0,80})[\w"'][^\s]*(?=:(?: |$)))|(?<number>(?<=: )(?:-?\d+(?:\.\d+)?|true|false|null)$)/gm,
};

export function* tokensIn(text: string, syntax: RegExp) {
  for (const found of text.matchAll(syntax)) {
    const role = Object.keys(found.groups!).find((name) => found.groups![name] !== undefined)!;
    yield { from: found.index, to: found.index + found[0].length, role };
  }
}

function coloured(text: string, syntax: RegExp) {
  const parts = [];
  let done = 0;
  for (const { from, to, role } of tokensIn(text, syntax)) {
    parts.push(text.slice(done, from), <span class={`t-${role}`}>{text.slice(from, to)}</span>);
    done = to;
  }
  return [...parts, text.slice(done)];
}

/** In blocks of lines, so that the browser lays out only those in sight. */
export function Code({ text, syntax }: { text: string; syntax: keyof typeof SYNTAX }) {
  return useMemo(() => {
    const blocks = text.trimEnd().match(/(?:[^\n]*\n?){1,200}/g)!;
    return (
      <code class={`code ${syntax}`}>
        {blocks.filter(Boolean).map((block) => (
          <span class="block">{coloured(block, SYNTAX[syntax])}</span>
        ))}
      </code>
    );
  }, [text, syntax]);
}
