import type { Ref } from "./types";

export const figure = (n: number) => n.toLocaleString("en");
export const count = (n: number, noun: string) => `${figure(n)} ${noun}${n === 1 ? "" : "s"}`;

/** From a message that was written to follow a colon. */
export const sentence = (text: string) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export const fullName = ({ namespace, name }: Ref) => (namespace ? `${namespace}/${name}` : name);
export const keyOf = (ref: Ref) => `${ref.apiVersion} ${ref.kind} ${fullName(ref)}`;
export const refOf = ({ apiVersion, kind, namespace, name }: Ref): Ref => ({
  apiVersion,
  kind,
  namespace,
  name,
});

const UNITS = { d: 86400, h: 3600, min: 60 };

export function ago(time: string) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = Object.entries(UNITS).find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : "just now";
}
