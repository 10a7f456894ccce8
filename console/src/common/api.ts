import type { Fault } from "./types";

export class Refused extends Error {
  constructor(
    readonly fault: Fault,
    readonly status = 0,
  ) {
    super(fault.error);
  }
}

const UNREACHABLE = { error: "The console does not answer. Is `kubewright web` still running?" };

/** Anything else that a request throws is the network's doing. */
export const faultOf = (error: unknown): Fault =>
  error instanceof Refused ? error.fault : UNREACHABLE;

// Unlike a cookie, this is out of reach of other servers on the same host.
export const keepToken = (token: string) => sessionStorage.setItem("token", token);
export const hasToken = () => sessionStorage.getItem("token") !== null;

export const holdsToken = (text: string) =>
  hasToken() && text.includes(sessionStorage.getItem("token")!);

/** The token in the link that `kubewright web` prints. */
export const tokenIn = (link: string) => /#token=([!-~]+)$/.exec(link)?.[1];

/** Moves the link's token out of the address bar and the tab's history. False if it has none. */
export function takeTokenFromAddress() {
  const token = tokenIn(location.hash);
  if (!token) return false;
  keepToken(token);
  history.replaceState(null, "", location.pathname);
  return true;
}

async function send(path: string, body?: object, signal?: AbortSignal) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem("token")}`);
  const method = body ? "POST" : "GET";
  const answer = await fetch(`/api/${path}`, {
    method,
    headers,
    signal,
    body: JSON.stringify(body),
  });
  if (!answer.ok) throw new Refused(await answer.json(), answer.status);
  return answer;
}

/** A POST if there is a body, else a GET. */
export async function call<T>(path: string, body?: object, signal?: AbortSignal): Promise<T> {
  return (await send(path, body, signal)).json();
}

export const file = async (path: string, body: object) => (await send(path, body)).blob();

/** Each line of an endless answer. Its end is a failure. */
export async function* follow<T>(path: string, body: object, signal: AbortSignal) {
  const answer = await send(path, body, signal);
  const reader = answer.body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = part.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    for (const line of lines) yield JSON.parse(line) as T;
  }
  throw new Refused(UNREACHABLE);
}
