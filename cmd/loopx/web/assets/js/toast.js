// A short message about what an action did, which screen readers speak.

import { h, redraw } from './dom.js';

let message = null;
let timer;

function show(next) {
  clearTimeout(timer);
  message = next;
  // An error stays until it is dismissed.
  if (next && !next.failed) timer = setTimeout(() => show(null), 8_000);
  redraw();
}

export const tell = (text) => show({ text });
export const complain = (error) => show({ text: error.message, failed: true });

export const toast = () =>
  h('.toasts', { role: 'status' }, message && h('.toast', { class: message.failed && 'failed' },
    h('span', message.text), message.failed && h('button', { onclick: () => show(null) }, 'Dismiss')));
