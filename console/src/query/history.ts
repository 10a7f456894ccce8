/** The queries that this browser has run, the latest first. */

const KEPT = 50;
const LONGEST = 20_000;

export const recall = (): string[] => JSON.parse(localStorage.getItem("history") ?? "[]");
export const forget = () => localStorage.removeItem("history");

export function remember(query: string) {
  if (query.length > LONGEST) return;
  const queries = [query, ...recall().filter((each) => each !== query)];
  localStorage.setItem("history", JSON.stringify(queries.slice(0, KEPT)));
}
