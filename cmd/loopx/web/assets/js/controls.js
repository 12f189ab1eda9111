// What a person can do to a goal: pause, resume and add a constraint.

import { post } from './api.js';
import { h, redraw } from './dom.js';
import { confirm, Draft } from './draft.js';
import { icon } from './icons.js';
import { button } from './parts.js';
import { complain } from './toast.js';
import { waitsForProvider } from './wording.js';

/** The constraint being written for each goal, by id. */
const drafts = new Map();

function setOpen(goalID, open) {
  if (open) drafts.set(goalID, drafts.get(goalID) ?? new Draft());
  else drafts.delete(goalID);
  redraw();
  queueMicrotask(() => document.querySelector(open ? '#constraint' : '#add-constraint')?.focus());
}

export function controls(goal, past) {
  const paused = goal.state === 'paused';
  const off = past || goal.state === 'cancelled';
  const toggle = () => post(`goals/${goal.goal_id}/${paused ? 'resume' : 'pause'}`)
    .then((changed) => confirm(paused ? 'Resumed.' : 'Paused. A turn that is under way will finish.', changed), complain);
  const endWait = () => post(`goals/${goal.goal_id}/resume`)
    .then((changed) => confirm('The wait is over.', changed), complain);
  return h('.buttons',
    waitsForProvider(goal) && button({ id: 'end-wait', off, onclick: endWait }, icon('play'), 'End the wait'),
    button({ id: 'pause', off: off || goal.state === 'done', onclick: toggle }, icon(paused ? 'play' : 'pause'), paused ? 'Resume' : 'Pause'),
    button({ id: 'add-constraint', off, 'aria-expanded': drafts.has(goal.goal_id), onclick: () => setOpen(goal.goal_id, true) }, icon('plus'), 'Add a constraint'));
}

export function constraintForm(goalID, past) {
  const draft = drafts.get(goalID);
  if (!draft || past) return null;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await draft.send(`goals/${goalID}/constraints`, {}, 'Constraint added.')) setOpen(goalID, false);
  };
  return h('form.card.constraint', { onsubmit },
    h('label', { for: 'constraint' }, h('strong', 'What must hold from now on?'),
      h('span.muted', 'It binds every later turn. A planning turn decides what it changes, and a finished goal opens again.')),
    draft.field({ id: 'constraint', required: true, placeholder: 'For example: no new dependencies' }),
    h('.buttons', button({ onclick: () => setOpen(goalID, false) }, 'Cancel'), button({ type: 'submit', class: 'primary', off: draft.sending }, 'Add and replan')),
    draft.problem());
}
