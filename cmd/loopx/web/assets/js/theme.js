// Light or dark: the system's choice, unless the person has made one.

import { h, redraw } from './dom.js';
import { icon } from './icons.js';

const themes = ['system', 'light', 'dark'];
const root = document.documentElement;
root.dataset.theme = localStorage.getItem('loopx.theme') ?? 'system';

function choose(theme) {
  root.dataset.theme = theme;
  localStorage.setItem('loopx.theme', theme);
  redraw();
}

export const themeSwitch = () =>
  h('.segments.themes', { role: 'group', 'aria-label': 'Theme' }, themes.map((theme) => {
    const label = theme === 'system' ? 'Follow the system' : `Use the ${theme} theme`;
    return h('button', { title: label, 'aria-label': label, 'aria-pressed': root.dataset.theme === theme, onclick: () => choose(theme) }, icon(theme));
  }));
