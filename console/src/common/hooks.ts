import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, faultOf, Refused } from "./api";
import type { Fault } from "./types";

type Answer<T> = { value?: T; fault?: Fault; status?: number };

/** The answer to a request. When `refresh` changes it asks again, and keeps the old one meanwhile. */
export function useAnswer<T>(
  path: string | undefined,
  body?: object,
  refresh?: unknown,
): Answer<T> {
  const request = JSON.stringify([path, body]);
  const [last, setLast] = useState<Answer<T> & { request?: string }>({});
  useEffect(() => {
    if (!path) return;
    const asking = new AbortController();
    call<T>(path, body, asking.signal)
      .then(
        (value) => ({ value }),
        (error) => ({ fault: faultOf(error), status: error instanceof Refused ? error.status : 0 }),
      )
      .then((answer) => asking.signal.aborted || setLast({ ...answer, request }));
    return () => asking.abort();
  }, [request, refresh]);
  return last.request === request ? last : {};
}

/** A value of the page, read again at each such event. */
export function useOnEvent<T>(target: EventTarget, event: string, read: () => T): T {
  const [value, setValue] = useState(read);
  useLayoutEffect(() => {
    const update = () => setValue(read());
    target.addEventListener(event, update);
    return () => target.removeEventListener(event, update);
  }, []);
  return value;
}

export const useVisible = () => useOnEvent(document, "visibilitychange", () => !document.hidden);

/** The size of the element that takes the ref. It keeps its last one while it is hidden. */
export function useSize<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = ref.current!;
      if (width) setSize({ width, height });
    };
    const observer = new ResizeObserver(measure);
    observer.observe(ref.current!);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}
