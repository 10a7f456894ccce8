import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { change, linkTo, PAGES, useAddress } from "./common/address";
import { FindingsPage } from "./findings/page";
import { QueryPage } from "./query/page";
import { RulesPage } from "./rules/page";
import { hasToken, keepToken, takeTokenFromAddress, tokenIn } from "./common/api";
import { useAnswer } from "./common/hooks";
import type { Settings } from "./common/types";
import { Badge, Failure, Notice } from "./common/widgets";

function App() {
  const [attempt, setAttempt] = useState(0);
  const { value, fault, status } = useAnswer<Settings>("page/settings", undefined, attempt);
  if (status === 401) return <SignIn onToken={() => setAttempt(attempt + 1)} />;
  return fault ? <Failure fault={fault} /> : value ? <Console settings={value} /> : null;
}

function SignIn({ onToken }: { onToken: () => void }) {
  const [token, setToken] = useState("");
  const [refused, setRefused] = useState(hasToken);
  const submit = (event: Event) => {
    event.preventDefault();
    keepToken(tokenIn(token) ?? token);
    setRefused(true); // seen only if this form stays
    onToken();
  };
  return (
    <form class="sign-in card stack" onSubmit={submit}>
      <h1 class="brand">
        <img src="/icon.svg" alt="" /> Kubewright
      </h1>
      <label class="stack">
        This console needs its token.
        <input
          type="password"
          placeholder="The printed link, or KUBEWRIGHT_WEB_TOKEN"
          required
          pattern="[!-~]+"
          onInput={(event) => setToken(event.currentTarget.value)}
        />
      </label>
      {refused && <Notice tone="bad">That is not the token.</Notice>}
      <button class="primary">Open the console</button>
    </form>
  );
}

const TITLES = { query: "Query", findings: "Findings", rules: "Rules" };

function Console({ settings }: { settings: Settings }) {
  const address = useAddress();
  const { page } = address;
  const namespace = address.query.ns ?? settings.namespace;
  useEffect(() => void (document.title = `${settings.context} · Kubewright`), []);
  return (
    <>
      <header class="top">
        <h1 class="brand">
          <img src="/icon.svg" alt="" /> <span>Kubewright</span>
        </h1>
        <nav>
          {PAGES.map((each) => (
            <a href={linkTo(each)} aria-current={each === page && "page"}>
              {TITLES[each]}
            </a>
          ))}
        </nav>
        {settings.readOnly ? (
          <Badge state="none" note="Read-only" />
        ) : (
          settings.dryRun && <Badge state="pending" note="Dry run" />
        )}
        <span class="context" title="The kubeconfig context">
          {settings.context}
        </span>
        {page === "query" && (
          <Namespaces
            current={namespace}
            onChange={(ns) => change("query", { ns, object: undefined })}
          />
        )}
      </header>
      <QueryPage
        context={settings.context}
        namespace={namespace}
        params={address.query}
        hidden={page !== "query"}
      />
      {page === "findings" && <FindingsPage namespace={namespace} params={address.findings} />}
      {page === "rules" && <RulesPage namespace={namespace} chosen={address.rules.rule} />}
    </>
  );
}

/** One who may not list namespaces types a name. */
function Namespaces({ current, onChange }: { current: string; onChange: (to: string) => void }) {
  const [opened, setOpened] = useState(0);
  const { value, status } = useAnswer<{ namespaces: string[] }>("namespaces", undefined, opened);
  const shared = {
    "aria-label": "Namespace",
    onChange: (event: Event) => onChange((event.target as HTMLInputElement).value.trim()),
  };
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => void (field.current && (field.current.value = current)), [current]);
  if (status)
    return <input {...shared} ref={field} defaultValue={current} placeholder="All namespaces" />;
  return (
    <select {...shared} value={current} onFocus={() => setOpened(opened + 1)}>
      {[...new Set(["", ...(value?.namespaces ?? []), current])].map((name) => (
        <option key={name} value={name}>
          {name || "All namespaces"}
        </option>
      ))}
    </select>
  );
}

takeTokenFromAddress();
// After a restart, the new link differs only in its fragment, so pasting it loads nothing.
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
render(<App />, document.body);
