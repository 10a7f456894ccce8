import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Fault, Health } from "./types";

const ICONS = {
  run: "M5 3l8 5-8 5z",
  stop: "M4 4h8v8H4z",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  download: "M8 2v8.5M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  done: "M3 8.5l3.5 3.5L13 4.5",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.2l2 1.3",
  book: "M8 4.5C7 3.3 5 3 2 3v9.5c3 0 5 .3 6 1.3 1-1 3-1.3 6-1.3V3c-3 0-5 .3-6 1.5v9",
  rule: "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM8 6.2a1.8 1.8 0 100 3.6 1.8 1.8 0 000-3.6z",
};
export type IconName = keyof typeof ICONS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={ICONS[name]} />
  </svg>
);

export function IconButton(props: { icon: IconName; label: string; onClick: () => void }) {
  const { icon, label, onClick } = props;
  return (
    <button class="quiet square" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);
  if (!isSecureContext) return null; // the browser gives such a page no clipboard
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return <IconButton icon={copied ? "done" : "copy"} label="Copy" onClick={copy} />;
}

type TabsProps<T> = { names: readonly T[]; shown: T; disabled?: T; onShow: (name: T) => void };

export const Tabs = <T extends string>({ names, shown, disabled, onShow }: TabsProps<T>) => (
  <div class="tabs" role="tablist">
    {names.map((each) => (
      <button
        role="tab"
        aria-selected={each === shown}
        disabled={each === disabled}
        onClick={() => onShow(each)}
      >
        {each}
      </button>
    ))}
  </div>
);

export const Badge = ({ state, note }: Health) => <span class={`badge ${state}`}>{note}</span>;

export const Spinner = () => <span class="spinner" role="progressbar" aria-label="Working" />;

export function Notice(props: { tone?: Health["state"]; children: ComponentChildren }) {
  const { tone = "none", children } = props;
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export const Failure = ({ fault }: { fault: Fault }) => (
  <Notice tone="bad">
    <pre>{[fault.error, fault.stopped].filter(Boolean).join("\n")}</pre>
  </Notice>
);

/** What the user must be told although the query did not fail. */
export const Warnings = ({ notices }: { notices: string[] }) => (
  <>
    {notices.map((text) => (
      <Notice key={text} tone="pending">
        {text}
      </Notice>
    ))}
  </>
);

export function Secrecy({ shown, onChange }: { shown: boolean; onChange: (to: boolean) => void }) {
  return (
    <Notice tone={shown ? "pending" : "none"}>
      <span>Secret values are {shown ? "shown" : "hidden"}.</span>
      <button class="small" onClick={() => onChange(!shown)}>
        <Icon name="eye" />
        {shown ? "Hide values" : "Show values"}
      </button>
    </Notice>
  );
}

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <h2>{title}</h2>
    {children && <p>{children}</p>}
  </div>
);

type DialogProps = {
  title: string;
  onClose: () => void;
  actions: ComponentChildren;
  children: ComponentChildren;
};

export function Dialog({ title, onClose, actions, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" onClick={() => dialog.current!.close()} />
      </header>
      <div class="stack">{children}</div>
      <footer>{actions}</footer>
    </dialog>
  );
}

type MenuProps = { icon: IconName; label: string; short?: boolean; children: ComponentChildren };

/** A list under a button. A click anywhere, or Escape, closes it. */
export function Menu(props: MenuProps) {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (!open) return;
    const listening = new AbortController();
    const { signal } = listening;
    const isOwn = (event: Event) => button.current!.contains(event.target as Node);
    const close = () => {
      // The focus would otherwise go with the list, back to the top of the page.
      if (button.current!.parentElement!.contains(document.activeElement)) button.current!.focus();
      setOpen(false);
    };
    addEventListener("click", (event) => isOwn(event) || close(), { signal });
    addEventListener("keydown", (event) => event.key === "Escape" && close(), { signal });
    return () => listening.abort();
  }, [open]);
  return (
    <div class={props.short ? "menu short" : "menu"}>
      <button ref={button} class="quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name={props.icon} />
        {props.label}
      </button>
      {open && <div class="choices">{props.children}</div>}
    </div>
  );
}
