// Numbers, times and ids as people read them.

const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat('en', { style: 'narrow' });
const full = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const compact = (n) => short.format(n);
export const whole = (n) => n.toLocaleString('en');
export const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const clock = (time) => full.format(new Date(time));
export const words = (name) => name.replaceAll('_', ' ');
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const units = [['day', 86_400], ['hour', 3_600], ['minute', 60]];

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, size] = units.find(([, length]) => seconds >= length) ?? [];
  return unit ? relative.format(-Math.floor(seconds / size), unit) : 'just now';
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3_600) return `${Math.floor(seconds / 60)} min`;
  return `${(seconds / 3_600).toFixed(1)} h`;
}

/** Returns ["turn", "3"] for the id "my-goal-turn-3". */
export const turnParts = (id) => id.split('-').slice(-2);
export const turnName = (id) => sentence(turnParts(id).join(' '));
