// What a person is writing. It lives outside the document, so no update or change of screen can lose it.

import { post } from './api.js';
import { h, redraw } from './dom.js';
import { tell } from './toast.js';

/** Says that an action was done, and how to go on if no fleet will. */
export function confirm(what, { goal }) {
  const idle = goal.should_run && !goal.started;
  tell(idle ? `${what} If nothing is running this goal, start it: loopx run --goal-id ${goal.goal_id}` : what);
}

export class Draft {
  text = '';
  error = null;
  sending = false;

  /** Ctrl-Enter or ⌘-Enter in the field submits its form. */
  field(props, typed) {
    return h('textarea', {
      rows: 1, ...props, value: this.text, readonly: this.sending,
      oninput: (event) => {
        this.text = event.target.value;
        typed?.();
        redraw();
      },
      onkeydown: (event) => {
        if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
      },
    });
  }

  problem() {
    return this.error && h('p.problem', { role: 'alert' }, this.error.message);
  }

  /** Posts the text and says whether it was taken. If it was not, the text stays. */
  async send(path, more, done) {
    if (this.sending) return false;
    [this.sending, this.error] = [true, null];
    redraw();
    try {
      confirm(done, await post(path, { text: this.text.trim(), ...more }));
      this.text = '';
    } catch (error) {
      this.error = error;
    }
    this.sending = false;
    redraw();
    return this.error === null;
  }
}
