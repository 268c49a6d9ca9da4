// The viewer's way to its server.

/** In milliseconds. */
const LONGEST_RETRY = 4000;

/** @typedef {Record<string, string | number | undefined>} Query */

/**
 * @param {string} path
 * @param {Query} query
 * @returns {string}
 */
function addressOf(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
export async function ask(path, query = {}, options = {}) {
  const response = await fetch(addressOf(path, query), options).catch(() => {
    throw new Error("The viewer cannot be reached. Is `supervise ui` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @param {string} id
 * @param {Action} action
 * @returns {Promise<string>} What was done.
 */
export function act(id, action) {
  const body = JSON.stringify({ id, ...action });
  return ask("/api/act", {}, { method: "POST", headers: { "content-type": "application/json" }, body });
}

/**
 * Listens until the function that it returns is called. After a break, `query` says where to go on.
 * @param {string} path
 * @param {() => Query} query
 * @param {(message: any) => void} hear
 * @param {() => void} [onBreak]
 * @returns {() => void}
 */
export function listen(path, query, hear, onBreak) {
  /** @type {WebSocket} */
  let socket;
  let [delay, retry] = [0, 0];
  const connect = () => {
    socket = new WebSocket(location.origin.replace("http", "ws") + addressOf(path, query()));
    socket.onmessage = (event) => {
      delay = 0;
      hear(JSON.parse(event.data));
    };
    socket.onclose = () => {
      onBreak?.();
      delay = Math.min(2 * delay + 100, LONGEST_RETRY);
      retry = window.setTimeout(connect, delay);
    };
  };
  connect();
  return () => {
    clearTimeout(retry);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}
