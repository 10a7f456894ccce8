/**
 * What the page shows is in the address's fragment, as in `#rules?rule=shop/tidy`. A browser sends
 * a fragment to no server.
 */
import { useLayoutEffect, useState } from "preact/hooks";
import type { Ref } from "./types";

export const PAGES = ["query", "findings", "rules"] as const;
export type Page = (typeof PAGES)[number];
export type Params = Record<string, string | undefined>;

/** Of the pages out of sight too, so that coming back finds each as it was left. */
const last: Record<Page, Params> = { query: {}, findings: {}, rules: {} };
const MOVED = "addresschange";

function read() {
  const [, name, search] = /^#?([^?]*)\??(.*)$/s.exec(location.hash)!;
  const page = PAGES.find((each) => each === name) ?? "query";
  last[page] = Object.fromEntries(new URLSearchParams(search));
  return { page, ...last };
}

export function linkTo(page: Page, params = last[page]) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given as string[][]).toString().replaceAll("%2F", "/");
  return `#${page}${search && "?"}${search}`;
}

/** `undefined` removes a parameter. Back undoes the change, unless it is `inPlace`. */
export function change(page: Page, changes: Params, inPlace = false) {
  const isShown = read().page === page;
  const before = linkTo(page);
  last[page] = { ...last[page], ...changes };
  if (linkTo(page) === before) return;
  if (isShown) history[inPlace ? "replaceState" : "pushState"](null, "", linkTo(page));
  dispatchEvent(new Event(MOVED));
}

export function useAddress() {
  const [address, setAddress] = useState(read);
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const event of ["hashchange", MOVED])
      addEventListener(event, () => setAddress(read()), { signal: listening.signal });
    return () => listening.abort();
  }, []);
  return address;
}

/** No part but a name can hold a comma, so that comes last. */
export const refAsParam = (ref: Ref) =>
  [ref.apiVersion, ref.kind, ref.namespace, ref.name].join(",");

export function refInParam(text = ""): Ref | undefined {
  const [, apiVersion, kind, namespace, name] = /^([^,]+),([^,]+),([^,]*),(.+)$/.exec(text) ?? [];
  return name ? { apiVersion, kind, namespace, name } : undefined;
}

/** A position in a list of this length, if that is what the text holds. */
export const indexInParam = (text: string | undefined, length: number) =>
  /^\d+$/.test(text ?? "") && Number(text) < length ? Number(text) : undefined;
