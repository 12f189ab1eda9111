import { h } from './dom.js';

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5';

const paths = {
  check: 'M3.5 8.5l3 3 6-7',
  cross: 'M4 4l8 8M12 4l-8 8',
  dash: 'M4 8h8',
  ring,
  done: `${ring}M5.4 8.2l1.8 1.8 3.4-3.8`,
  running: 'M8 1.75A6.25 6.25 0 1 0 14.25 8',
  alert: `${ring}M8 4.8v3.6M8 11v.1`,
  clock: `${ring}M8 4.8V8l2.2 1.4`,
  void: `${ring}M3.8 12.2l8.4-8.4`,
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M5 3.2v9.6L12.5 8z',
  plus: 'M8 3.5v9M3.5 8h9',
  left: 'M10 3.5L5.5 8l4.5 4.5',
  right: 'M6 3.5L10.5 8L6 12.5',
  past: 'M2.2 8a5.9 5.9 0 1 0 1.8-4.2L2.2 5.6M2.2 2.6v3h3M8.1 5.2V8l2 1.3',
  copy: 'M6 6h7.5v7.5H6zM10 6V2.5H2.5V10H6',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.4 10.4l3.1 3.1',
  retry: 'M13 8a5 5 0 1 1-1.5-3.6L13 6M13 2.8V6H9.8',
  system: 'M2 3h12v8H2zM5.5 13.5h5',
  light: 'M8 5.4a2.6 2.6 0 1 0 0 5.2a2.6 2.6 0 0 0 0-5.2M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7',
  dark: 'M13.5 9.4A5.8 5.8 0 0 1 6.6 2.5a5.8 5.8 0 1 0 6.9 6.9z',
};

export const icon = (name) => h('svg.icon', { class: `icon-${name}`, viewBox: '0 0 16 16', 'aria-hidden': true }, h('path', { d: paths[name] }));
