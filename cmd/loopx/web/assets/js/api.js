// Talks to the server. The token comes in the address's fragment, and goes out only as a header.

const tokenKey = 'loopx.token';

/** Moves a token from the address into this origin's storage, and says whether there was one. */
export function adoptToken() {
  const [, token] = location.hash.match(/^#token=(\w+)$/) ?? [];
  if (!token) return false;
  localStorage.setItem(tokenKey, token);
  history.replaceState(null, '', '#/');
  return true;
}

export const hasToken = () => localStorage.getItem(tokenKey) !== null;

/** An error's status is that of the response, and undefined if there was none. */
export async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(tokenKey)}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error('loopx ui does not answer. Is it still running?');
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

/** Returns "?a=1", leaving out the parameters that are not set. */
export function queryString(params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== '')).toString();
  return query && `?${query}`;
}

export const get = async (path, params = {}) => (await request(path + queryString(params))).json();

export const post = async (path, body = {}) => (await request(path, { method: 'POST', body: JSON.stringify(body) })).json();
