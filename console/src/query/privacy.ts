import { holdsToken } from "../common/api";

const SECRET = /secret|stringData/i;
const COMMENT = /\/\/.*|\/\*[^]*?\*\//g;

/**
 * Whether a query that has run may hold a Secret's value or the token, and so must stay out of the
 * address and the history. One that compares with a value does not run until values are shown.
 */
export function isPrivate(query: string, writes: boolean, touchesValues: boolean) {
  const inComments = (query.match(COMMENT) ?? []).some((each) => SECRET.test(each));
  return holdsToken(query) || inComments || (writes && (touchesValues || SECRET.test(query)));
}
